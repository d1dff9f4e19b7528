"""The operations, called in this process, with a clock that tests move and a workstation that runs nothing."""

from datetime import datetime

import pytest

from orchestration import hooks, language
from orchestration.db import time
from orchestration.engine.states import RunState
from orchestration.models import Order
from orchestration.operations import definitions, workstations
from orchestration.operations.claims import Claimer
from orchestration.operations.results import RunResult
from orchestration.operations.submit import Submission, submit
from orchestration.principal import Principal


class Clock:
    def set(self, moment):
        self.seconds = datetime.fromisoformat(moment).timestamp()

    def advance(self, seconds):
        self.seconds += seconds


class Orchestrator:
    def __init__(self):
        self.claimer = Claimer(workstations.join("here", ["default"], 8, "token", None))

    def apply(self, text):
        return definitions.apply(language.read(text), Principal("tester"))

    def submit(self, workflow, count=1, **keys):
        return submit([Submission(workflow, **keys)] * count, Principal("tester"))

    def claim(self, slots=1000, results=()):
        self.claimer.look(again=True)
        return self.claimer.finish_and_claim(list(results), slots)

    @staticmethod
    def result(run, text="", code=7):
        """A success, or with a text, a failure."""
        if text:
            return RunResult(
                run.run, run.order, RunState.ABEND, f"exit {code}", code, text=text, stack=f"trying\n{text}"
            )
        return RunResult(run.run, run.order, RunState.SUCC, "exit 0", 0, step=run.step)

    def work(self, text="", code=7):
        """Runs all that is ready, and all that follows, with one result. Returns the orders that had a run."""
        ran, claimed = [], self.claim()
        while claimed:
            ran += [run.order.id for run in claimed]
            claimed = self.claim(results=[self.result(run, text, code) for run in claimed])
        return ran

    @staticmethod
    def states(ids):
        return [order.state for order in Order.objects.filter(id__in=ids).order_by("id")]


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    clock.set("2027-03-01T12:00:00Z")
    monkeypatch.setattr(time, "seconds", lambda exact=False: clock.seconds)
    return clock


@pytest.fixture
def orchestrator(db, clock):
    return Orchestrator()


@pytest.fixture
def notices(monkeypatch):
    seen = []

    class Listener(hooks.NoticeListener):
        def record(self, notices, writes):
            seen.extend(each for each in notices if each.type != "success")

    monkeypatch.setattr(hooks, "notice_listeners", [Listener])
    return seen
