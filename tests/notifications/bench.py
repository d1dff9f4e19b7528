"""The product's own transactions, in the test's process. The test says how each job ends, and what time it is."""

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


class Bench:
    def __init__(self, monkeypatch):
        self.ahead, start = 0, int(time.seconds())
        monkeypatch.setattr(time, "seconds", lambda exact=False: start + self.ahead)
        monkeypatch.setattr(dispatch, "_couriers", {})
        times = dict.fromkeys(("started_at", "seen_at", "lease_until"), time.now())
        self.claimer = Claimer(Workstation.objects.create(name="etl-1", pools=["default"], slots=8, **times))

    def apply(self, **document):
        definitions.apply(language.read(json.dumps(document)), Principal("ada"))

    def general(self, **settings):
        self.apply(notifications="general", **settings)

    def define(self, workflow=WORKFLOW, steps=("load",), **keys):
        self.apply(workflow=workflow, jobs={"load": {"run": "true", **keys}}, steps=steps)

    def run(self, *codes, times=1, text="disk full", workflow=WORKFLOW):
        """Submits orders whose runs end with these codes in turn; 1 is a warning. Returns the last order."""
        orders = submit([Submission(workflow)] * times, Principal("ada"))
        for code in codes:
            self.claimer.look(again=True)
            self.claimer.finish_and_claim(
                [_ending(run, code, text) for run in self.claimer.finish_and_claim([], times)], 0
            )
        return orders[-1]

    def pass_on(self, after=0):
        """Lets `after` seconds go by, then does what a worker would until nothing more is due."""
        self.ahead += after
        while apps.pass_on() or dispatch._couriers:
            for courier in dispatch._couriers.values():
                courier.join()

    def raised(self):
        return list(Notification.objects.order_by("id").values_list("type", flat=True))


def _ending(run, code, text):
    ending = RunResult(
        run.run, run.order, RunState.ABEND if code > 1 else RunState.SUCC, f"exit {code}", code, code == 1
    )
    if code:
        ending.text, ending.log = text, [Chunk(0, 1, f"starting\n{text}\n", [(0, 1)])]
    return ending
