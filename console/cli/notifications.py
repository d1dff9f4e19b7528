from collections.abc import Callable
from functools import partial

import click

from orchestration.refusals import Invalid
from orchestration.wording import counted

from . import api
from .common import Family, Id, json_option, local_principal, one_of, with_database, workflows_option
from .output import harmless, say, show_list


@click.group(cls=Family)
def notifications() -> None:
    """List and acknowledge notifications, and test where they go.

    $ orchmon notifications list --type error
    $ orchmon notifications test dba@example.com
    """


@notifications.command("list")
@workflows_option
@click.option("--order", type=Id)
@click.option("--type", "event", type=one_of(["error", "warning", "success", "recovered", "approval"]))
@click.option("--limit", type=click.IntRange(0), default=50, show_default=True, help="At most so many; 0 for all.")
@json_option
def list_notifications(
    workflow: tuple[str, ...], order: int | None, event: str | None, limit: int, as_json: bool
) -> None:
    """List them, newest first.

    $ orchmon notifications list --workflow 'edi/*' --json
    """
    found = api.items("/notifications", limit or None, order=order, workflow=workflow, type=event)
    columns = "id", "at", "type", "order", "workflow", "job", "acknowledged_by", "text"
    show_list(found, columns, as_json, "No such notifications.")


@notifications.command()
@click.argument("ids", nargs=-1, type=Id)
@click.option("--all", "everything", is_flag=True, help="Every one that has no acknowledgement yet.")
@click.option("--comment", default="", help="Shown beside your name.")
def acknowledge(ids: tuple[int, ...], everything: bool, comment: str) -> None:
    """Say that you have seen them.

    $ orchmon notifications acknowledge 912 913 --comment 'The ERP is down until 06:00'
    """
    if bool(ids) == everything:
        raise click.UsageError("Give either ids or --all.")
    if everything:
        count = api.post("/notifications/acknowledge-all", {"comment": comment})["count"]
    else:
        count = len(api.post("/notifications/acknowledge", {"ids": ids, "comment": comment})["acknowledged"])
    say(f"Acknowledged {counted(count, 'notification')}.")


@notifications.command("test")
@click.argument("addresses", nargs=-1)
@with_database
def send_tests(addresses: tuple[str, ...]) -> None:
    """Send a test, and print each answer.

    It goes to the addresses or, with none, to the general recipients and every channel. Exits 1 if any of them fails.

    $ orchmon notifications test
    """
    tests = _tests(" ".join(addresses))
    if not tests:
        raise Invalid("There is no general mail and no channel to test. Name an address to test the mail server.")
    failed = [label for label, send in tests if not _passes(label, send)]
    if failed:
        raise click.exceptions.Exit(1)


def _tests(addresses: str) -> list[tuple[str, Callable[[], str]]]:
    """Returns the label of each destination, with a function that sends it a test."""
    from notifications import channels
    from notifications.mail import messages
    from notifications.queries.settings import general_settings
    from orchestration.language import Mail, NotificationSettings, parse_addresses

    who = local_principal()
    try:
        settings = (
            NotificationSettings(mail=Mail(to=parse_addresses(addresses))) if addresses else general_settings(who)
        )
    except ValueError as error:
        raise Invalid(f"{error}.") from None
    tests: list[tuple[str, Callable[[], str]]] = []
    if settings.mail and settings.mail.to:
        tests.append(("Mail", partial(messages.send_test, settings.mail, "all jobs", who)))
    return tests + [(channels.label(each), partial(channels.send_test, each, who)) for each in settings.channels]


def _passes(label: str, send: Callable[[], str]) -> bool:
    from notifications.failures import DeliveryError

    try:
        passed, answer = True, send()
    except DeliveryError as failure:
        # A command's output is shown here and nowhere else, because it may hold secrets that we do not know of.
        passed, answer = False, f"{failure} It printed: {failure.output}" if failure.output else str(failure)
    click.echo(harmless(f"{'ok' if passed else 'FAILED':6} {label}: {answer}"))
    return passed
