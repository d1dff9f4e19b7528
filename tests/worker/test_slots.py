"""The runs that wait in the worker for a slot."""

from time import monotonic
from types import SimpleNamespace

import pytest

from orchestration.engine.states import RunState
from orchestration.worker import slots as module
from orchestration.worker.slots import Slots


class Pool:
    """Notes what is launched, and lets a test end it."""

    def __init__(self, count, waiting):
        self.launched, self.reported = [], []
        self.slots = Slots(count, self._launch, self.reported.append)
        self.runs = [SimpleNamespace(number=n, verdict=None, claimed_at=monotonic()) for n in range(count + waiting)]
        self.slots.start_when_free(self.runs)

    def _launch(self, execution, on_result):
        self.launched.append(execution)
        self._on_result = on_result

    def end_one(self, state=RunState.SUCC):
        return self._on_result(SimpleNamespace(state=state))


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(module, "LONGEST_WAIT", 3600)
    return Pool(count=2, waiting=3)


def test_no_more_jobs_run_than_there_are_slots(pool):
    assert pool.launched == pool.runs[:2]
    assert [pool.end_one() for _ in range(4)] == [*pool.runs[2:], None]
    assert len(pool.reported) == 4


def test_after_a_failure_the_waiting_runs_go_back(pool):
    assert pool.end_one(RunState.ABEND) is None
    assert pool.end_one() is None
    assert pool.slots.begin_commit(stopping=False) == pool.runs[2:]


def test_a_run_that_has_waited_too_long_goes_back(pool):
    assert pool.slots.begin_commit(stopping=False) == []
    pool.runs[2].claimed_at -= 7200
    assert pool.end_one() is None
    assert pool.slots.begin_commit(stopping=False) == pool.runs[2:]


def test_a_stopping_worker_gives_its_waiting_runs_back(pool):
    assert pool.slots.begin_commit(stopping=True) == pool.runs[2:]
    assert pool.end_one() is None


def test_a_commit_is_needed_again_only_when_more_runs_have_ended(pool):
    pool.end_one()
    assert not pool.slots.wait_until_commit_is_needed(0)
    pool.end_one()
    assert pool.slots.wait_until_commit_is_needed(0)
    pool.slots.begin_commit(stopping=False)
    assert not pool.slots.wait_until_commit_is_needed(0)
