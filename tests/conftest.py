"""Fixtures that any test may use.

`system` and `flow` run a test on both set-ups, each against an `orchmon up` that the module's tests share.
`module_system` does the same for fixtures with module scope. `embedded` is the SQLite installation alone, and
`new_system` gives a test installations of its own.

Tests that call the code in this process use pytest-django's `db`. That is SQLite, unless pytest is given
`--ds=tests.settings_postgresql`. `make test` runs them both ways.
"""

import os
import shutil
from contextlib import ExitStack

import pytest
from django.conf import settings as django_settings
from hypothesis.internal.conjecture import providers

from orchestration.models.resources import is_closed, resource_of
from orchestration.models.workflows import graph_of
from tests.support.servers import Missing, Postgres, Redis, program
from tests.support.system import System


def needing(make):
    """Returns what `make` returns, or skips the test if that needs a program that is not installed."""
    try:
        return make()
    except Missing as missing:
        return pytest.skip(str(missing))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped here: {report.longrepr}"
    return report


def pytest_collection_modifyitems(config, items):
    """The run on PostgreSQL repeats only those tests that use the database in this process."""
    config.hook.pytest_deselected(items=[item for item in items if not _belongs_to_this_run(item)])
    items[:] = filter(_belongs_to_this_run, items)


def _belongs_to_this_run(item):
    if not django_settings.ON_POSTGRESQL:
        return not item.get_closest_marker("postgresql_only")
    uses_the_database = item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames)
    return uses_the_database and not item.get_closest_marker("sqlite_only")


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    """Each pytest process has a server or a file of its own, so the test database needs no suffix under xdist."""
    if django_settings.ON_POSTGRESQL:
        django_settings.DATABASES["default"]["PORT"] = request.getfixturevalue("postgres").port


@pytest.fixture(autouse=True)
def _forget_graphs():
    graph_of.cache_clear()  # Ids are used again after a test's transaction is rolled back.
    resource_of.cache_clear()
    is_closed.cache_clear()


@pytest.fixture(autouse=True)
def _same_examples(monkeypatch):
    """Even with `derandomize`, Hypothesis draws on the constants of whichever modules earlier tests have imported.

    No public setting switches that off. `test_hypothesis.py` checks that this does.
    """
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)


@pytest.fixture(scope="session")
def postgres():
    with needing(Postgres) as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with needing(Redis) as server:
        yield server


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    system = System(tmp_path_factory.mktemp("migrated"))
    system.command("migrate")
    return system.home / "orchmon.sqlite3"


@pytest.fixture(scope="session")
def migrated_postgres(tmp_path_factory, postgres):
    url = postgres.new_database()
    System(tmp_path_factory.mktemp("migrated"), ORCHMON_DATABASE_URL=url).command("migrate")
    return url


@pytest.fixture(scope="session")
def installation(request, tmp_path_factory):
    """Makes a `System` that is not running yet. Its database is a copy of a migrated one, which is quicker."""

    def make(set_up, *options, **settings):
        home = tmp_path_factory.mktemp(set_up)
        if set_up == "production":
            url = request.getfixturevalue("postgres").new_database(request.getfixturevalue("migrated_postgres"))
            settings = {
                "ORCHMON_DATABASE_URL": url,
                "ORCHMON_BROKER_URL": request.getfixturevalue("redis").url,
            } | settings
        elif "ORCHMON_DATABASE_URL" not in settings:
            shutil.copy(request.getfixturevalue("migrated_sqlite"), home)
        return System(home, *options, **settings)

    return make


@pytest.fixture(scope="module")
def embedded(installation):
    with installation("embedded") as running:
        yield running


@pytest.fixture(scope="module")
def production(installation):
    with installation("production") as running:
        yield running


@pytest.fixture(params=["embedded", "production"])
def set_up(request):
    return request.param


@pytest.fixture(scope="module", params=["embedded", "production"])
def module_system(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def system(request, set_up):
    """Workers that the test starts end with it."""
    running = request.getfixturevalue(set_up)
    before = len(running.processes)
    yield running
    for process in running.processes[before:]:
        running.stop(process)


@pytest.fixture
def flow(system, tmp_path):
    return system.flow(tmp_path)


@pytest.fixture
def new_system(installation):
    """`new_system("--demo", set_up="production", ORCHMON_LEASE_SECONDS="4")` is running when it returns."""
    with ExitStack() as systems:

        def make(*options, set_up="embedded", **settings):
            return systems.enter_context(installation(set_up, *options, **settings))

        yield make


@pytest.fixture(scope="module")
def browser():
    """It lasts for one module only, because Django refuses queries while Playwright's event loop runs."""
    from tests.support.chromium import chromium

    with chromium(needing(lambda: program("chromium"))) as running:
        yield running
