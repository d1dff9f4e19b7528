"""Installations with a short lease, one of each set-up for a module."""

import pytest

from tests.machines.helpers import SHORT_LEASE, Held, new_name


@pytest.fixture(scope="module")
def embedded(installation):
    with installation("embedded", **SHORT_LEASE) as running:
        yield running
        assert "Traceback" not in running.output


@pytest.fixture(scope="module")
def production(installation):
    with installation("production", **SHORT_LEASE) as running:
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
