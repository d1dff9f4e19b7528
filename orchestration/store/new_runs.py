"""The runs that a change creates. Each goes on the queue, unless the worker making the change claims it first."""

from functools import cached_property

from msgspec import Struct

from orchestration.db import sql
from orchestration.db.writes import Insert, Row, Writes, flush
from orchestration.engine.effects import RunContext, StartRun, Suppress
from orchestration.models import QueuedRun, Run, Workflow, Workstation

from .orders import StoredOrder

INSERT_RUNS, INSERT_QUEUED_RUNS = Insert(Run, want_ids=True), Insert(QueuedRun)


class NewRun(Struct):
    row: Row
    context: RunContext
    avoid: str = ""
    first: bool = False


class NewRuns:
    def __init__(self, now: str) -> None:
        self.now = now
        self.unwritten: list[NewRun] = []
        self.queues: set[tuple[str, int]] = set()  # the target and workflow of those that went on the queue

    def add(self, order: StoredOrder, start: StartRun) -> None:
        version, target = order.version_id, start.target
        if source := start.context.source:
            version, usual = _borrowed(source, start.job) or (version, "")
            target = target or usual or order.graph.workflow.workstation
        elsewhere = start.avoid and any(each.name != start.avoid and each.serves(target) for each in self._live)
        row = self._row(order, start.step, start.job, start.context)
        row |= {"version_id": version, "target": target, "recovery": start.recovery}
        self.unwritten.append(NewRun(row, start.context, start.avoid if elsewhere else "", start.first))

    def add_suppressed(self, order: StoredOrder, suppress: Suppress) -> None:
        context = RunContext(order.date)
        row = self._row(order, suppress.step, suppress.job, context) | {"state": "suppr", "ended_at": self.now}
        self.unwritten.append(NewRun(row, context))

    def _row(self, order: StoredOrder, step: str, job: str, context: RunContext) -> Row:
        restart_data = context.restart
        return {
            "order_id": order.id,
            "root_id": order.root_id or order.id,
            "workflow_id": order.workflow_id,
            "version_id": order.version_id,
            "step": step,
            "job": job,
            "recovery": False,
            "context": sql.to_json(context),
            "target": "",
            "state": "ready",
            "workstation": "",
            "created_at": self.now,
            "started_at": None,
            "ended_at": None,
            "checkpoint": restart_data and restart_data.checkpoint,
            "checkpoint_at": restart_data and restart_data.checkpoint_at,
            "active": sql.to_json(restart_data.active) if restart_data else "{}",
        }

    @cached_property
    def _live(self) -> list[Workstation]:
        return [each for each in Workstation.objects.filter(state=Workstation.State.ONLINE) if each.takes_work]

    @property
    def need_queueing(self) -> bool:
        return any(run.row["state"] == "ready" for run in self.unwritten)

    def add_to(self, writes: Writes) -> None:
        writes[INSERT_RUNS] = [run.row for run in self.unwritten]

    def queue(self) -> None:
        """Once the runs have their ids."""
        queued_runs = [
            {
                "target": run.row["target"],
                "workflow_id": run.row["workflow_id"],
                "run_id": run.row["id"],
                "avoid": run.avoid,
                "first": run.first,
            }
            for run in self.unwritten
            if run.row["state"] == "ready"
        ]
        self.unwritten = []
        self.queues.update((queued_run["target"], queued_run["workflow_id"]) for queued_run in queued_runs)
        flush({INSERT_QUEUED_RUNS: queued_runs})


def _borrowed(name: str, job: str) -> tuple[int, str] | None:
    """The version and workstation of another workflow's job. If that is gone, the run will fail at its launch."""
    workflow = Workflow.objects.filter(name=name, retired=False).first()
    if workflow is None or job not in workflow.graph.workflow.jobs:
        return None
    definition = workflow.graph.workflow
    return workflow.version_id, definition.jobs[job].workstation or definition.workstation
