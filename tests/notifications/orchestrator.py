"""Runs the product's own transactions in the test's process. The test says how each job ends, and what time it is."""

import json

from notifications import apps
from notifications.models import Notification
from notifications.outbox import dispatch
from orchestration import language
from orchestration.db import time
from orchestration.engine.states import RunState
from orchestration.models import Workstation
from orchestration.operations import definitions
from orchestration.operations.claims import Claimer
from orchestration.operations.logs import Chunk
from orchestration.operations.results import RunResult
from orchestration.operations.submit import Submission, submit
from orchestration.principal import Principal

WORKFLOW = "finance/close"
ADA, BO, CY = map(Principal, ("ada", "bo", "cy"))


class Orchestrator:
    def __init__(self, monkeypatch):
        self.seconds_ahead, start = 0, int(time.seconds())
        monkeypatch.setattr(time, "seconds", lambda exact=False: start + self.seconds_ahead)
        monkeypatch.setattr(dispatch, "_senders", {})
        times = dict.fromkeys(("started_at", "seen_at", "lease_until"), time.now())
        self.claimer = Claimer(Workstation.objects.create(name="etl-1", pools=["default"], slots=8, **times))

    def apply(self, **document):
        definitions.apply(language.read(json.dumps(document)), ADA)

    def general(self, **settings):
        self.apply(notifications="general", **settings)

    def define(self, workflow=WORKFLOW, steps=("load",), **keys):
        self.apply(workflow=workflow, jobs={"load": {"run": "true", **keys}}, steps=steps)

    def run(self, *codes, times=1, text="disk full", workflow=WORKFLOW):
        """Submits orders whose runs end with these codes in turn; 1 is a warning. Returns the last order."""
        orders = submit([Submission(workflow)] * times, ADA)
        for code in codes:
            self.finish_runs(code, text, times)
        return orders[-1]

    def finish_runs(self, code, text="disk full", count=1):
        self.claimer.look(again=True)
        runs = self.claimer.finish_and_claim([], count)
        self.claimer.finish_and_claim([_result(run, code, text) for run in runs], 0)

    def deliver(self, after=0):
        """Lets `after` seconds go by, then does what a worker would until nothing more is due."""
        self.seconds_ahead += after
        while apps.route_and_send() or dispatch._senders:
            for sender in dispatch._senders.values():
                sender.join()

    def raised(self):
        return list(Notification.objects.order_by("id").values_list("type", flat=True))


def _result(run, code, text):
    state = RunState.ABEND if code > 1 else RunState.SUCC
    result = RunResult(run.run, run.order, state, f"exit {code}", code, code == 1, step=run.step)
    if code:
        result.text, result.log = text, [Chunk(0, 1, f"starting\n{text}\n", [(0, 1)])]
    return result
