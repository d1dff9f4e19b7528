"""The runs that a transaction creates. Each goes on a queue, unless the worker claims it in that transaction."""

from functools import cached_property

from msgspec import Struct

from orchestration.db import sql
from orchestration.db.writes import Insert, Row, Update, Writes, flush
from orchestration.engine.effects import RunContext, StartRun, Suppress
from orchestration.language.needs import USUAL_PRIORITY
from orchestration.models import QueuedRun, Run, Version, Workflow, Workstation
from orchestration.models.workflows import graph_of

from .orders import StoredOrder
from .queues import Queue
from .runs import LockedRun

INSERT_RUNS, INSERT_QUEUED_RUNS = Insert(Run, want_ids=True), Insert(QueuedRun)
UNCLAIM_RUNS = Update(Run)


class NewRun(Struct):
    row: Row
    context: RunContext
    avoid: str = ""
    first: bool = False
    priority: int = USUAL_PRIORITY

    @property
    def queue(self) -> Queue:
        return Queue(self.row["target"], self.row["workflow_id"], self.priority)


class NewRuns:
    def __init__(self, now: str) -> None:
        self.now = now
        self.unwritten: list[NewRun] = []
        self.queues: set[Queue] = set()  # Runs have been put into these.

    def add(self, order: StoredOrder, start: StartRun) -> None:
        version, target = order.version_id, start.target
        if source := start.context.source:
            version, usual = _borrowed(source, start.job) or (version, "")
            target = target or usual or order.graph.workflow.workstation
        elsewhere = start.avoid and any(each.name != start.avoid and each.serves(target) for each in self._live)
        row = self._row(order, start.step, start.job, start.context)
        row |= {"version_id": version, "target": target, "recovery": start.recovery}
        avoid = start.avoid if elsewhere else ""
        self.unwritten.append(NewRun(row, start.context, avoid, start.first, order.priority_of(start.step)))

    def add_suppressed(self, order: StoredOrder, suppress: Suppress) -> None:
        context = RunContext(order.date)
        row = self._row(order, suppress.step, suppress.job, context) | {"state": "suppr", "ended_at": self.now}
        self.unwritten.append(NewRun(row, context))

    def put_back(self, order: StoredOrder, run: LockedRun, writes: Writes) -> None:
        """Gives a run that was claimed, but never started, its place in the queue again."""
        queue = Queue(run.target, order.workflow_id, order.priority_of(run.step))
        ready = {"state": "ready", "workstation": "", "started_at": None, "stop": False}
        writes[UNCLAIM_RUNS].append({"id": run.id, **ready})
        writes[INSERT_QUEUED_RUNS].append(_queued(queue, run.id, "", not order.state.started))
        self.queues.add(queue)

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

    def add_to(self, writes: Writes) -> None:
        writes[INSERT_RUNS] = [run.row for run in self.unwritten]

    def enqueue(self) -> None:
        """Puts the runs that no worker has claimed on their queues. They must have their ids."""
        ready = [run for run in self.unwritten if run.row["state"] == "ready"]
        self.unwritten = []
        self.queues.update(run.queue for run in ready)
        flush({INSERT_QUEUED_RUNS: [_queued(run.queue, run.row["id"], run.avoid, run.first) for run in ready]})


def _queued(queue: Queue, run: int, avoid: str, first: bool) -> Row:
    return queue._asdict() | {"run_id": run, "avoid": avoid, "first": first}


def _borrowed(name: str, job: str) -> tuple[int, str] | None:
    """Returns the version and workstation of another workflow's job. If that is gone, the run will fail to start.

    An open order may borrow from a workflow that has since been removed or renamed. It gets the last version that had
    the name.
    """
    version_id = Workflow.objects.filter(name=name).values_list("version_id", flat=True).first()
    if version_id is None:
        renamed = Version.objects.filter(kind="workflow", name__in=Workflow.objects.filter(renamed=True).values("name"))
        version_id = renamed.filter(data__workflow=name).order_by("id").values_list("id", flat=True).last()
    if version_id is None or job not in (definition := graph_of(version_id).workflow).jobs:
        return None
    return version_id, definition.jobs[job].workstation or definition.workstation
