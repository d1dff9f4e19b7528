"""Judges the waits for workflows and events. `store.signals` explains when, and why no wake-up is lost."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from orchestration.causes import signature_of
from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.db.writes import InsertIfNew, Row, Update, flush
from orchestration.engine import history
from orchestration.engine.events import ConditionMet
from orchestration.engine.states import Phase
from orchestration.engine.waits import WaitKind, condition_at, split_condition_key
from orchestration.hooks import Notice
from orchestration.language import Document, WorkflowCondition
from orchestration.language import Workflow as Definition
from orchestration.language.wait_checks import awaited_by
from orchestration.models import LetThrough, Wait, Workflow
from orchestration.models.teams import teams_in_force
from orchestration.queries.other_orders import without_order_id
from orchestration.queries.upstreams import Progress, Standing, Standings, standing_of, upstream_of
from orchestration.store import CHUNK, StoredOrder, UnitOfWork, conditions, refs_of, signals
from orchestration.store.conditions import ConditionWait
from orchestration.store.signals import WHOLE_ORDER, Upstream
from orchestration.store.waits import StoredWait

from .unprocessable import SetAside

WOKEN = (WaitKind.WORKFLOW, WaitKind.EVENT)
ANY_WORKSTATION = [""]
WORK_OF_A_QUERY, WORK_OF_A_NOTICE = 50, 20
RETRY_UNKNOWN_NAME_AFTER = 60  # seconds
RECHECKED_AT_ONCE = 50
READ_TOGETHER = 40  # Even if each of these waits needs queries of its own, they fit into one transaction.
QUERIES_FOR_A_DATE = {"same": 0, "previous": 1, "latest": 5, "before": 5}
UPDATE_WAITS, ADD_LET_THROUGH = Update(Wait), InsertIfNew(LetThrough)

FindWaits = Callable[[Collection[int]], list[ConditionWait]]
_set_aside = SetAside()


def wake_waiters() -> bool:
    """Takes the first look at new waits, and follows the signals. Returns whether it has looked at any wait."""
    now = time.stamp(time.seconds())
    if not signals.has_work(now):
        return False
    found = signals.oldest_signals(CHUNK)
    awaited = signals.with_waiters([signal.id for signal in found]) if found else []
    unfinished = {(kind, resource) for kind, resource in awaited if _follow(WaitKind(kind), resource)}
    if done := [signal.id for signal in found if (signal.kind, signal.resource) not in unfinished]:
        transactional(signals.delete_signals)(done)
    new = conditions.orders_to_look_at(ANY_WORKSTATION, now, _set_aside.orders(), CHUNK)
    _set_aside.try_all(new, partial(_look, lambda ids: conditions.waits_to_look_at(ids, ANY_WORKSTATION, now)))
    return bool(new or unfinished) or len(found) == CHUNK


class Rechecker:
    """Notices what sends no signal: an awaited workflow was disabled or removed, or its schedule has changed.

    It goes round the awaited dates and orders, a few at a time, however many orders wait for each.
    """

    def __init__(self) -> None:
        self._last = ""

    def recheck_some(self) -> None:
        resources = conditions.resources_after(WaitKind.WORKFLOW, self._last, RECHECKED_AT_ONCE)
        self._last = resources[-1] if len(resources) == RECHECKED_AT_ONCE else ""
        for resource in resources:
            if _waiters_to_tell(WaitKind.WORKFLOW, resource):
                _send_signal(resource)


@transactional
def _send_signal(resource: str) -> None:
    unit = UnitOfWork()
    unit.pending.signals.send(WaitKind.WORKFLOW, resource)
    unit.commit()


def take_a_last_look(unit: UnitOfWork, limit: StoredWait) -> None:
    """Call it before a wait's deadline or timeout strikes, since a signal may still be on its way."""
    order, look = unit.orders[limit.order_id], Look(unit)
    for wait in conditions.condition_waits_of([order.id]):
        if split_condition_key(wait.step)[0] != limit.step:
            continue
        if wait.kind in WOKEN:
            look.at(wait)
        elif wait.note and limit.kind == WaitKind.WAIT_TIMEOUT:
            unit.record(order, history.LastLook(condition_at(order.graph, wait.step).summary, wait.note))
    look.save()
    unit.count_work(WORK_OF_A_QUERY)


def note_awaited(documents: Iterable[Document]) -> None:
    """Has the workflows that these documents wait for send signals. Call it once the documents are stored."""
    jobs: dict[str, set[str]] = {}
    for document in documents:
        for _, condition in awaited_by(document.definition) if isinstance(document.definition, Definition) else ():
            jobs.setdefault(condition.workflow, set()).add(condition.job or WHOLE_ORDER)
    for name, wanted in sorted(jobs.items()):
        workflow = Workflow.objects.only("awaited").get(name=name)
        if not wanted.issubset(workflow.awaited):
            workflow.awaited = sorted(wanted.union(workflow.awaited))
            workflow.save(update_fields=["awaited"])


def _waiters_to_tell(kind: WaitKind, resource: str) -> list[int]:
    standing = standing_of(kind, resource)
    if standing.progress in (Progress.UNDER_WAY, Progress.TO_COME):
        return []
    return conditions.waiters_not_told(kind, resource, standing.problem or None, _set_aside.orders(), CHUNK)


def _follow(kind: WaitKind, resource: str) -> bool:
    """Looks at as many of the resource's waiters as fit into a transaction. Returns False if none was left."""
    orders = _waiters_to_tell(kind, resource)
    _set_aside.try_all(orders, partial(_look, partial(waits_for, kind, resource)))
    return bool(orders)


def waits_for(kind: WaitKind, resource: str, orders: Collection[int]) -> list[ConditionWait]:
    return [wait for wait in conditions.condition_waits_of(orders) if (wait.kind, wait.resource) == (kind, resource)]


@transactional
def _look(find_waits: FindWaits, orders: Sequence[int]) -> None:
    unit = UnitOfWork()
    unit.lock(refs_of(orders))
    look, waits = Look(unit), find_waits(orders)
    for position, wait in enumerate(waits):
        if position % READ_TOGETHER == 0:
            look.read_ahead(waits[position : position + READ_TOGETHER])
        look.at(wait)
        if unit.full:
            break
    look.save()
    unit.commit()


class Look:
    """One transaction's look at waits for workflows and events. Their orders must be locked before they are read."""

    def __init__(self, unit: UnitOfWork) -> None:
        self._unit = unit
        self._standings = Standings()
        self._upstreams: dict[tuple[object, ...], Upstream | None] = {}
        self._workflow_ids: dict[str, int | None] = {}
        self._changed: list[Row] = []

    def read_ahead(self, waits: Collection[ConditionWait]) -> None:
        """Reads together what `at` would read for each of them."""
        resources = [(wait.kind, wait.resource) for wait in waits if wait.resource]
        orders_and_conditions = []  # For these, it is not known yet which date or order is meant.
        for wait in waits:
            order = self._unit.orders[wait.order_id]
            condition = condition_at(order.graph, wait.step)
            if isinstance(condition, WorkflowCondition) and not wait.resource:
                orders_and_conditions.append((order, condition))
        self._read_workflow_ids({condition.workflow for _, condition in orders_and_conditions})
        for order, condition in orders_and_conditions:
            workflow_id = self._workflow_ids[condition.workflow]
            if workflow_id and (upstream := self._upstream(order, condition, workflow_id)):
                resources.append((WaitKind.WORKFLOW.value, upstream.resource))
        self._read_standings(resources)

    def at(self, wait: ConditionWait) -> None:
        order = self._unit.orders[wait.order_id]
        condition, resource = condition_at(order.graph, wait.step), wait.resource
        if isinstance(condition, WorkflowCondition) and not resource:
            self._read_workflow_ids({condition.workflow})
            if not (workflow_id := self._workflow_ids[condition.workflow]):
                problem = f"there is no workflow {condition.workflow}. Resume this order on the newest version"
                self._keep_waiting(wait, "", f"{problem}, or release it", RETRY_UNKNOWN_NAME_AFTER)
                return
            if not (upstream := self._upstream(order, condition, workflow_id)):
                meet(self._unit, wait, found="there is no earlier one")
                return
            resource = upstream.resource

        self._read_standings([(wait.kind, resource)])
        standing = self._standings[wait.kind, resource]
        may_pass = isinstance(condition, WorkflowCondition) and condition.if_not_planned == "pass"
        if standing.progress is Progress.MET:
            self._let_through(order, wait, standing)
        elif standing.progress is Progress.NOT_PLANNED and may_pass:
            meet(self._unit, wait, found=f"it is not planned for {standing.date}")
        else:
            if standing.progress is Progress.RESUBMITTED and standing.order_id:
                resource = Upstream.from_resource(resource)._replace(order_id=standing.order_id).resource
            # A signal cannot find a wait by a resource that is not committed yet, so that needs one more look.
            self._keep_waiting(wait, resource, standing.problem, None if resource == wait.resource else 0)

    def save(self) -> None:
        """Call it before the unit of work commits, which may delete some of these waits or start them anew."""
        flush({UPDATE_WAITS: self._changed})

    def _let_through(self, order: StoredOrder, wait: ConditionWait, standing: Standing) -> None:
        meet(self._unit, wait, standing.order_id)
        if wait.kind == WaitKind.WORKFLOW:
            row = {"order_id": order.root_id or order.id, "upstream_id": standing.order_id}
            self._unit.pending.writes[ADD_LET_THROUGH].append(row)

    def _keep_waiting(self, wait: ConditionWait, resource: str, problem: str, look_again_in: float | None) -> None:
        if problem and problem != wait.problem:
            announce(self._unit, wait, problem)
        look_at = None if look_again_in is None else time.stamp(self._unit.now + look_again_in)
        self._changed.append(wait.key | {"resource": resource, "problem": problem, "look_at": look_at})

    def _read_standings(self, kinds_and_resources: Iterable[tuple[str, str]]) -> None:
        if unknown := {key for key in kinds_and_resources if key not in self._standings}:
            self._standings.read(unknown)
            # An awaited job, and a workflow that has no order yet, each take a query of their own.
            self._unit.count_work((3 + len(unknown)) * WORK_OF_A_QUERY)

    def _read_workflow_ids(self, names: set[str]) -> None:
        if unknown := names - self._workflow_ids.keys():
            self._workflow_ids |= dict.fromkeys(unknown)
            self._workflow_ids.update(Workflow.objects.filter(name__in=unknown).values_list("name", "id"))

    def _upstream(self, order: StoredOrder, condition: WorkflowCondition, workflow_id: int) -> Upstream | None:
        whose = order.id if condition.date == "before" else (order.version_id, order.date)
        if (whose, condition) not in self._upstreams:
            self._upstreams[whose, condition] = upstream_of(order, condition, workflow_id)
            self._unit.count_work(QUERIES_FOR_A_DATE[condition.date] * WORK_OF_A_QUERY)
        return self._upstreams[whose, condition]


def meet(unit: UnitOfWork, wait: ConditionWait, by_order: int | None = None, found: str = "") -> None:
    order = unit.orders[wait.order_id]
    unit.pending.waits.end(order, WaitKind(wait.kind), wait.step)  # A row that stayed would be found again for ever.
    unit.apply(order, ConditionMet(wait.step, by_order, found))


def announce(unit: UnitOfWork, wait: ConditionWait, problem: str) -> None:
    """Raises an error for a wait that will not end without a person. The order waits on."""
    order = unit.orders[wait.order_id]
    condition = condition_at(order.graph, wait.step)
    entry = history.WaitStuck(split_condition_key(wait.step)[0], condition.summary, problem)
    unit.record(order, entry)
    name, phase = order.graph.workflow.name, Phase.WORKFLOW.value
    if isinstance(condition, WorkflowCondition) and teams_in_force().keep_apart(name, condition.workflow):
        entry = history.WaitStuck(entry.step, entry.awaited, without_order_id(problem))  # All readers get one text.
    text = entry.sentence().removesuffix(".")
    notice = Notice("error", text, unit.now, True, order.workflow_id, name, order.id, phase=phase)
    notice.signature = signature_of(name, "", phase, None, text)
    unit.pending.notices.append(notice)
    unit.count_work(WORK_OF_A_NOTICE)
