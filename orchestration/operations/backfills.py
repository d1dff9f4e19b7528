"""Asks for a backfill, or cancels one. `backfill_progress` makes its orders."""

from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from django.db.models import Q

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.language import Timetable
from orchestration.models import Backfill, BackfillItem, Order, Workflow
from orchestration.models.calendars import calendar_of
from orchestration.principal import Principal, Right
from orchestration.queries.backfills import get_backfill
from orchestration.queries.definitions import get_workflow
from orchestration.queries.downstream import Dependent, with_downstream
from orchestration.queries.starts import check_days
from orchestration.refusals import Forbidden, Invalid, WrongState
from orchestration.store import UnitOfWork

from . import audit, backfill_progress
from .backfill_dates import WorkflowDates
from .submit import checked_reason

MOST_DAYS, MOST_ORDERS, MOST_IN_PARALLEL = 1100, 10_000, 100


@dataclass(frozen=True)
class BackfillRequest:
    workflow: str
    first: date
    last: date
    redo: str = Backfill.Redo.NONE.value
    parallel: int = 1
    downstream: bool = False
    reason: str = ""


class LeftOut(NamedTuple):
    workflow: str
    order_date: date | None  # With None, the whole workflow is left out.
    why: str


@dataclass
class BackfillPlan:
    """The orders that a backfill makes, oldest date first, and what it leaves out."""

    items: list[BackfillItem] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    triggered: list[str] = field(default_factory=list)  # Workflow triggers start these, with or without `downstream`.
    id: int | None = None  # This is set once the backfill is stored.

    @property
    def dates(self) -> list[date]:
        return sorted({item.order_date for item in self.items})

    @property
    def workflows(self) -> list[str]:
        return list(dict.fromkeys(item.workflow.name for item in sorted(self.items, key=lambda item: item.stage)))


def preview(request: BackfillRequest, principal: Principal) -> BackfillPlan:
    """Returns what `backfill` would do, or raises the refusal that it would meet."""
    return _plan(request, _chosen_workflows(request, principal), principal)


def backfill(request: BackfillRequest, principal: Principal) -> BackfillPlan:
    """If no date needs an order, nothing is stored and the plan has no id."""
    plan = _store(request, principal)
    if plan.id:
        backfill_progress.advance(plan.id)  # This makes the first orders at once, and the workers make the rest.
    return plan


@transactional
def _store(request: BackfillRequest, principal: Principal) -> BackfillPlan:
    chosen = _chosen_workflows(request, principal)
    # With these locks, neither another backfill nor the scheduler takes on a date while we look at it.
    UnitOfWork().lock_workflows({each.workflow.id for each in chosen if request.downstream or not each.triggered})
    plan = _plan(request, chosen, principal)
    if not plan.items:
        return plan
    stored = Backfill.objects.create(
        workflow=get_workflow(principal, request.workflow),
        first_date=request.first,
        last_date=request.last,
        redo=request.redo,
        parallel=request.parallel,
        downstream=request.downstream,
        reason=request.reason,
        created_by=principal.name,
        created_at=time.now(),
    )
    for item in plan.items:
        item.backfill = stored
    BackfillItem.objects.bulk_create(plan.items)
    terms = {"from": request.first, "until": request.last, "redo": request.redo, "downstream": request.downstream}
    changes = {name: (None, value or None) for name, value in terms.items()}
    entry = audit.Entry("backfill", "backfill", stored.id, stored.workflow_id, None, request.reason, changes)
    audit.record_all(principal, [entry])
    plan.id = stored.id
    return plan


def _chosen_workflows(request: BackfillRequest, principal: Principal) -> list[Dependent]:
    """Checks the request. Without `downstream`, the workflows after it are only those that its triggers start."""
    root = get_workflow(principal, request.workflow)
    principal.require_right(Right.OPERATE, root.name)
    _check(request, root)
    return with_downstream(principal, root, through_waits=request.downstream)


def _check(request: BackfillRequest, workflow: Workflow) -> None:
    checked_reason(request.reason)
    check_days(request.first, request.last)
    if request.redo not in Backfill.Redo.values:
        raise Invalid(f"redo is one of {', '.join(Backfill.Redo.values)}.")
    if not 1 <= request.parallel <= MOST_IN_PARALLEL:
        raise Invalid(f"parallel is a number from 1 to {MOST_IN_PARALLEL}.")
    if request.last > (today := calendar_of(workflow.graph.workflow).business_day(time.now())):
        raise Invalid(f"{request.last} lies in the future. The business day of {workflow.name} is {today} now.")
    if (days := (request.last - request.first).days + 1) > MOST_DAYS:
        raise Invalid(f"A backfill covers at most {MOST_DAYS:,} days, and this one has {days:,}. Split the range.")
    if cause := _why_it_takes_no_orders(workflow):
        raise WrongState(f"{workflow.name} cannot be backfilled: {cause}.")


def _why_it_takes_no_orders(workflow: Workflow) -> str:
    definition = workflow.graph.workflow
    if not workflow.enabled:
        return f"it is disabled ({workflow.disabled_because})"
    if not definition.schedule:
        if from_outside := [each.kind for each in definition.trigger if each.kind != "workflow"]:
            return f"it has no schedule, and each of its orders belongs to a {from_outside[0]}"
        if required := [name for name, variable in definition.variables.items() if variable.required]:
            return f"it has no schedule that gives a value for its required variable {required[0]}"
    return ""


def _plan(request: BackfillRequest, chosen: list[Dependent], principal: Principal) -> BackfillPlan:
    plan = BackfillPlan(triggered=[each.workflow.name for each in chosen if each.triggered])
    root = next(each for each in chosen if each.workflow.name == request.workflow)
    days = {day for day, _ in WorkflowDates(root.workflow, request.first, request.last).yielded()}
    for each in chosen if request.downstream else [root]:
        if each.triggered:
            # Its order follows from those that are made before it, so it is only waited for.
            plan.items += [_item(each, day) for day in plan.dates]
        elif not principal.may(Right.OPERATE, each.workflow.id):
            plan.left_out.append(LeftOut(each.workflow.name, None, f"{principal.name} is not an operator of it"))
        elif cause := _why_it_takes_no_orders(each.workflow):
            plan.left_out.append(LeftOut(each.workflow.name, None, cause))
        else:
            _add_dates(plan, each, days, request)
        if len(plan.items) > MOST_ORDERS:
            raise Invalid(f"A backfill makes at most {MOST_ORDERS:,} orders. Split the range.")
    plan.items.sort(key=lambda item: (item.order_date, item.stage))
    return plan


def _add_dates(plan: BackfillPlan, dependent: Dependent, days: set[date], request: BackfillRequest) -> None:
    dates = WorkflowDates(dependent.workflow, request.first, request.last)
    for day, timetables in dates.yielded():
        if day not in days:
            continue
        if cause := dates.why_not_to_plan(day, request.redo):
            plan.left_out.append(LeftOut(dependent.workflow.name, day, cause))
        else:
            plan.items += [_item(dependent, day, each) for each in timetables] or [_item(dependent, day)]


def _item(dependent: Dependent, day: date, timetable: Timetable | None = None) -> BackfillItem:
    workflow, stage, triggered = dependent
    item = BackfillItem(workflow=workflow, order_date=day, stage=stage, triggered=triggered)
    if timetable:
        item.schedule, item.variables = timetable.index, timetable.schedule.variables
    return item


def cancel(number: int, principal: Principal, reason: str = "") -> None:
    """Makes no further order, and cancels those that are open. Doing it twice is no fault."""
    found = get_backfill(principal, number)
    principal.require_right(Right.OPERATE, found.workflow.name)
    own_workflows = found.items.filter(triggered=False).values_list("workflow_id", flat=True).distinct()
    if not all(principal.may(Right.OPERATE, each) for each in own_workflows):
        raise Forbidden(f"This needs an operator of each workflow of backfill {number}.")
    audit.require_reason(principal, reason)
    _mark_cancelled(number, principal, checked_reason(reason))
    backfill_progress.advance(number)  # If this process dies here, a worker cancels the orders.
    _cancel_triggered_orders(found, principal)


def _cancel_triggered_orders(found: Backfill, principal: Principal) -> None:
    """They belong to other workflows, so those that the principal may not operate go on."""
    of_its_dates = Order.objects.filter(order_date__range=(found.first_date, found.last_date))
    candidates = of_its_dates.filter(ended_at=None, parent=None, engine__contains='"backfill"')
    ours = [each for each in candidates if each.position.backfill == found.id]
    backfill_progress.cancel_orders(
        found, principal, [each for each in ours if principal.may(Right.OPERATE, each.workflow_id)]
    )


@transactional
def _mark_cancelled(number: int, principal: Principal, reason: str) -> None:
    stored = Backfill.objects.select_for_update().get(id=number)
    if stored.cancelled_by is not None:
        return
    if stored.ended_at:
        raise WrongState(f"Backfill {number} has finished already.")
    stored.cancelled_by = principal.name
    stored.save(update_fields=["cancelled_by"])
    not_made_by_it = Q(state=BackfillItem.State.OWED) | Q(triggered=True)
    given_up = stored.items.filter(BackfillItem.OPEN, not_made_by_it)
    given_up.update(state=BackfillItem.State.LEFT_OUT, why_left_out="the backfill was cancelled")
    audit.record(principal, "cancel", "backfill", number, workflow_id=stored.workflow_id, reason=reason)
