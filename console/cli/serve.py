"""`up`, `web` and `worker`."""

import gc
import multiprocessing
import os
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import click

from orchestration.refusals import Invalid
from orchestration.startup import open_database, set_up
from orchestration.worker.names import check_name

ANY_ADDRESS = ("0.0.0.0", "::")
slots_option = click.option(
    "--slots", type=click.IntRange(1, 5000), default=8, show_default=True, help="Jobs that run at once."
)


def address_options(command: Callable[..., Any]) -> Any:
    port = click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
    host = click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 lets other machines in.")
    return port(host(command))


def _set_run_as(_context: click.Context, _option: click.Parameter, names: tuple[str, ...]) -> None:
    """The option stands for a setting, which `celery -A orchestration worker` can be given too."""
    if names:
        os.environ["ORCHMON_RUN_AS"] = ",".join(names)


run_as_option = click.option(
    "--run-as",
    multiple=True,
    metavar="USER",
    expose_value=False,
    callback=_set_run_as,
    help="A user that jobs and teams may run as. The worker must be root. Repeatable.",
)


def _check_names(_context: click.Context, _option: click.Parameter, given: str | tuple[str, ...]) -> object:
    for name in [given] if isinstance(given, str) else given:
        try:
            check_name(name)
        except Invalid as error:
            raise click.BadParameter(str(error)) from None
    return given


def _listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Opens the port. Call it first, so that a port in use changes nothing, and the settings learn the address."""
    from console.serve.web import listen

    listener = listen(host, port)
    name = socket.gethostname() if host in ANY_ADDRESS else f"[{host}]" if ":" in host else host
    address = f"http://{name}:{listener.getsockname()[1]}"
    os.environ["ORCHMON_BASE_URL"] = os.environ.get("ORCHMON_BASE_URL") or address
    return listener, address


@click.command(epilog="Example: orchmon up --demo")
@address_options
@slots_option
@run_as_option
@click.option("--demo", is_flag=True, help="Play a night's work. Unless ORCHMON_HOME is set, in a home of its own.")
def up(host: str, port: int, slots: int, demo: bool) -> None:
    """Migrate, and run the web server and the workstation `local`.

    Ctrl-C or TERM lets running jobs end first; a second one stops them.
    """
    listener, address = _listen(host, port)
    own_home = demo and _use_demo_home()
    # Collection stays off until the services are forked, or it would leave holes in the memory that they share.
    gc.disable()
    set_up()
    # This runs in a process of its own, since migrating takes memory that Python would never give back.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _exit_with_parent) as helper_process:
        password = helper_process.submit(_prepare, own_home).result()

    import console.urls
    import console.wsgi  # noqa: F401 - Both are loaded before the fork, so that the services share them.
    from console.serve import demo as demo_show
    from console.serve.supervisor import Service, Supervisor
    from console.serve.web import serve
    from orchestration.worker.bootsteps import run_workstation
    from orchestration.worker.jobs.other_users import listed_accounts

    listed_accounts()  # A wrong name must end this command, and not have the worker started again and again.

    def work() -> None:
        listener.close()
        run_workstation("local", ["default"], slots, patient=not own_home)  # Nobody waits for a demo's jobs.

    services = [
        Service("web server", lambda: serve(listener), stops_last=True),
        Service("worker", work),
    ]
    if demo:
        night_begins = demo_show.prepare(own_home)
        services.append(Service("demo", lambda: demo_show.play(night_begins)))
    click.echo(f"\nOrchestration Monitor is at {address}/")
    if password:
        click.echo(f"Sign in as admin, with the password {password}\n")
    else:
        click.echo("Sign in as before, or set a new password with: orchmon user password admin\n")
    gc.enable()
    sys.exit(Supervisor().run(services))


def _exit_with_parent() -> None:
    """Ends this process when its parent dies. Otherwise it would wait for work for ever, and hold the port."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _prepare(own_home: bool) -> str | None:
    """Returns the admin's password, if it is new."""
    open_database(migrate=True)
    from console.accounts.users import ensure_admin
    from console.serve.demo import new_password

    return ensure_admin() or (new_password() if own_home else None)


def _use_demo_home() -> bool:
    from console import environment

    if environment.text("HOME"):
        return False
    os.environ["ORCHMON_HOME"] = f"{environment.default_home()}-demo"
    os.environ["ORCHMON_KEEP_DAYS"] = "1"
    for name in ("DATABASE_URL", "BROKER_URL", "SMTP_URL"):  # These lead to real data and real people.
        os.environ.pop(f"ORCHMON_{name}", None)
    return True


@click.command(epilog="Example: orchmon web --port 8000 --processes 2")
@address_options
@click.option("--processes", type=click.IntRange(1, 64), default=1, show_default=True)
def web(host: str, port: int, processes: int) -> None:
    """Run the console and the API."""
    listener, address = _listen(host, port)
    open_database()

    import console.urls  # noqa: F401 - It is loaded before the fork, so that the processes share it.
    from console.serve.supervisor import Service, Supervisor
    from console.serve.web import serve

    click.echo(f"Orchestration Monitor is at {address}/")
    sys.exit(Supervisor().run([Service("web server", lambda: serve(listener)) for _ in range(processes)]))


@click.command(epilog="Example: orchmon worker --name etl-1 --pool default --pool linux")
@click.option(
    "--name", required=True, callback=_check_names, help="The workstation's name; one worker has it at a time."
)
@click.option("--pool", "pools", multiple=True, default=["default"], show_default=True, callback=_check_names)
@slots_option
@run_as_option
def worker(name: str, pools: tuple[str, ...], slots: int) -> None:
    """Run one workstation.

    TERM lets running jobs end first; a second one stops them.
    """
    open_database()

    from orchestration.worker.bootsteps import run_workstation

    run_workstation(name, list(dict.fromkeys(pools)), slots)
