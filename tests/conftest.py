"""Fixtures that any test may use.

`system` and `flow` run a test on both set-ups, against one `orchmon up` for each. `embedded` is the SQLite one
alone. Only a module's tests share them, since the modules that a process gets differ from run to run.
`new_system` gives a test installations of its own. Tests in this process use pytest-django's `db`.
"""

import os
from contextlib import ExitStack

import pytest
from hypothesis.internal.conjecture import providers

from orchestration.models.workflows import graph_of
from tests.support.servers import Missing, Postgres, Redis, program
from tests.support.system import System


def needing(make):
    """Skips where a program is missing."""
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


@pytest.fixture(autouse=True)
def _forget_graphs():
    graph_of.cache_clear()  # ids come round again when a test's transaction is rolled back


@pytest.fixture(autouse=True)
def _same_examples(monkeypatch):
    """Even with `derandomize`, Hypothesis draws on the constants of whichever modules earlier tests have imported."""
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)


@pytest.fixture(scope="session")
def postgres():
    with needing(Postgres) as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with needing(Redis) as server:
        yield server


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    with System(tmp_path_factory.mktemp("embedded")) as running:
        yield running


@pytest.fixture(scope="module")
def production(tmp_path_factory, postgres, redis):
    urls = {"ORCHMON_DATABASE_URL": postgres.new_database(), "ORCHMON_BROKER_URL": redis.url}
    with System(tmp_path_factory.mktemp("production"), **urls) as running:
        yield running


@pytest.fixture(params=["embedded", "production"])
def set_up(request):
    return request.param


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
def new_system(request, tmp_path_factory):
    """`new_system("--demo", set_up="production", ORCHMON_LEASE_SECONDS="4")` is running when it returns."""
    with ExitStack() as systems:

        def make(*options, set_up="embedded", **settings):
            if set_up == "production":
                database, broker = request.getfixturevalue("postgres"), request.getfixturevalue("redis")
                settings = {
                    "ORCHMON_DATABASE_URL": database.new_database(),
                    "ORCHMON_BROKER_URL": broker.url,
                } | settings
            return systems.enter_context(System(tmp_path_factory.mktemp("home"), *options, **settings))

        yield make


@pytest.fixture(scope="module")
def browser():
    """For a module only: while Playwright runs, Django takes its event loop for a reason to refuse queries."""
    from tests.support.chromium import chromium

    with chromium(needing(lambda: program("chromium"))) as running:
        yield running
