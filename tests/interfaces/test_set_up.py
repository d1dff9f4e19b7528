"""How commands deal with bad settings and with the state of the database."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from django.core.exceptions import ImproperlyConfigured

from console import environment
from tests.support.system import System
from tests.support.waiting import free_port


@pytest.fixture
def fresh(tmp_path):
    """An installation that is not running."""
    return System(tmp_path / "home")


def django_command(system, *words, **settings):
    env = system.env | settings | {"DJANGO_SETTINGS_MODULE": "console.settings"}
    return subprocess.check_output([sys.executable, "-m", "django", *words], env=env, text=True)


def test_the_deploy_check_is_clean_behind_tls(fresh):
    said = django_command(
        fresh, "check", "--deploy", "--fail-level=WARNING", ORCHMON_BASE_URL="https://ops.example.com"
    )
    assert "no issues" in said


def test_two_installations_name_their_cookies_apart(tmp_path):
    ask = "shell", "--no-imports", "-c", "from django.conf import settings; print(settings.SESSION_COOKIE_NAME)"
    assert django_command(System(tmp_path / "a"), *ask) != django_command(System(tmp_path / "b"), *ask)


def test_hosts_are_listed_with_commas_or_spaces(monkeypatch):
    monkeypatch.setenv("ORCHMON_ALLOWED_HOSTS", "a.example, .b.example fd00::1")
    assert environment.hosts("::1") == ["[::1]", "a.example", ".b.example", "[fd00::1]"]
    monkeypatch.setenv("ORCHMON_ALLOWED_HOSTS", "a.example:8000")
    with pytest.raises(ImproperlyConfigured, match="without a scheme or port"):
        environment.hosts(None)


@pytest.mark.parametrize(
    ("name", "value"), [("LEASE_SECONDS", "soon"), ("DATABASE_URL", "mysql://a:hush@b/c"), ("TIME_ZONE", "Mars")]
)
def test_a_bad_setting_is_named_in_one_line(fresh, name, value):
    done = fresh.command("orders", check=False, **{f"ORCHMON_{name}": value})
    assert (done.returncode, done.stderr.count("\n"), name in done.stderr, "hush" in done.stderr) == (1, 1, True, False)


def test_doctor_names_each_thing_that_does_not_answer(fresh):
    closed = f"user:hush@127.0.0.1:{free_port()}"
    urls = {"DATABASE": f"postgres://{closed}/a", "BROKER": f"redis://{closed}/0", "SMTP": f"smtp+tls://{closed}"}
    fresh.env |= {f"ORCHMON_{name}_URL": url for name, url in urls.items()}
    report, listing = fresh.command("doctor", check=False), fresh.command("orders", check=False)
    faults = [line.split()[1] for line in report.stdout.splitlines() if line.startswith("FAULT")]
    assert (report.returncode, faults) == (1, ["database", "broker", "mail"])
    assert (listing.stderr.count("\n"), "refused" in listing.stderr) == (1, True)
    assert "hush" not in report.stdout + listing.stderr


def test_commands_may_race_to_migrate(request, fresh, set_up):
    if set_up == "production":
        fresh.env["ORCHMON_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
        assert "Run 'orchmon migrate'" in fresh.command("orders", check=False).stderr
    racers = [fresh.start("migrate" if set_up == "production" else "orders") for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0] * 3, fresh.output


def test_tables_of_another_release_are_refused(fresh):
    fresh.command("migrate")
    assert {(fresh.home / name).stat().st_mode & 0o077 for name in ("orchmon.sqlite3", "secret-key")} == {0}
    with closing(sqlite3.connect(fresh.home / "orchmon.sqlite3", isolation_level=None)) as database:
        database.execute("DELETE FROM django_migrations WHERE app = 'auth' AND name LIKE '0012%'")
        assert "Run 'orchmon migrate'" in fresh.command("worker", "--name", "w", check=False).stderr
        database.execute("INSERT INTO django_migrations VALUES (999, 'console', '9999_future', '2099-01-01')")
        assert "newer release" in fresh.command("migrate", check=False).stderr
