"""`orchmon up` as a newcomer meets it."""

import shutil
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import system as support
from tests.support.system import HTTP, System
from tests.support.waiting import free_port, until

ROOT = Path(__file__).parents[2]


def refusal(system, *words, **settings):
    done = system.command(*words, check=False, **settings)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


@pytest.mark.parametrize("command", ["up", "web"])
def test_a_port_in_use_is_named_and_nothing_is_made(tmp_path, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} on 127.0.0.1 is in use" in refusal(System(tmp_path), command, "--port", port)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("words", [["up", "--port", "0"], ["web", "--port", "0"], ["worker", "--name", "w"]])
def test_a_database_that_cannot_be_reached_is_named_without_its_password(tmp_path, words):
    port = free_port()
    message = refusal(System(tmp_path), *words, ORCHMON_DATABASE_URL=f"postgres://me:hunter2@127.0.0.1:{port}/books")
    assert (f"127.0.0.1:{port}" in message, "hunter2" in message) == (True, False)


def test_the_first_start_makes_a_private_home_and_a_password_of_its_own(new_system):
    system = new_system()
    files = {path.name: path.stat() for path in system.home.iterdir() if path.is_file()}
    assert {name for name, file in files.items() if file.st_size and file.st_mode & 0o077} == {"output.txt"}
    assert {"orchmon.sqlite3", "secret-key"} <= files.keys()
    assert (system.end(system.up), len(system.password)) == (0, 20)
    system.start_up()
    assert system.output.count("with the password") == 1


def test_the_demo_keeps_away_from_real_data_and_stops_when_asked(tmp_path):
    system = System(tmp_path, "--demo", HOME=str(tmp_path), XDG_DATA_HOME=str(tmp_path / "data"))
    del system.env["ORCHMON_HOME"]
    system.env["ORCHMON_DATABASE_URL"] = f"sqlite:///{tmp_path}/real.sqlite3"
    try:
        system.start_up()
        until(lambda: "Workstation local is online" in system.output, "the worker")
        system.up.terminate()
        assert system.up.wait(45) == 0  # though one of its jobs takes 100 s
    finally:
        system.stop(system.up)
    assert [path.parent.name for path in tmp_path.rglob("*.sqlite3")] == ["orchmon-demo"]


def test_a_wheel_runs_the_demo_outside_the_checkout(tmp_path, monkeypatch):
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests", "docs"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", venv, *install, *source.glob("dist/*.whl")], check=True)
    shutil.rmtree(source)
    # The dependencies are borrowed. A path in a .pth file brings in none of the .pth files there, so not the checkout.
    (next(venv.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    monkeypatch.setattr(support, "ORCHMON", str(venv / "bin" / "orchmon"))

    with System(tmp_path / "home", "--demo") as system:
        until(lambda: system.items("/errors?workflow=finance/nightly-close"), "the demo's failure")
        until(lambda: system.items("/errors/groups?workflow=edi/send-orders"), "the demo's outage")
        with HTTP.open(f"{system.url}/login/") as page:
            sheet = page.read().decode().split('rel="stylesheet" href="')[1].split('"')[0]
        with HTTP.open(system.url + sheet) as css:
            assert "text/css" in css.headers["Content-Type"]
