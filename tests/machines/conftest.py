"""Installations with a short lease, one of each set-up for a module."""

import pytest

from tests.machines.helpers import SHORT_LEASE, Held, new_name
from tests.support.system import System


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    with System(tmp_path_factory.mktemp("embedded"), **SHORT_LEASE) as running:
        yield running
        assert "Traceback" not in running.output


@pytest.fixture(scope="module")
def production(tmp_path_factory, postgres, redis):
    urls = {"ORCHMON_DATABASE_URL": postgres.new_database(), "ORCHMON_BROKER_URL": redis.url}
    with System(tmp_path_factory.mktemp("production"), **urls, **SHORT_LEASE) as running:
        yield running
        assert "Traceback" not in running.output


@pytest.fixture
def name():
    return new_name()


@pytest.fixture
def hold(system, tmp_path_factory):
    """`hold(target, on_machine_failure=...)` returns once the job runs. No job outlives its test."""
    held = []

    def start(*words, **keys):
        held.append(Held(system.flow(tmp_path_factory.mktemp("held")), *words, **keys))
        return held[-1]

    yield start
    for each in held:
        each.release()
