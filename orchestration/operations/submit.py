"""Makes new orders."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime

from django.utils import timezone

from orchestration import language
from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine import State, history
from orchestration.engine.events import Created
from orchestration.engine.variables import check_not_blank, check_text, check_variables, with_defaults, without_the_mask
from orchestration.hidden_text import hide_all, revealed
from orchestration.language import Calendar, Calendars
from orchestration.language.needs import HIGHEST_PRIORITY, LOWEST_PRIORITY
from orchestration.models import Order, Workflow
from orchestration.models.calendars import calendars_for
from orchestration.principal import Principal, Right
from orchestration.queries.definitions import get_workflow, get_workflows
from orchestration.queries.orders import get_order
from orchestration.refusals import ChangedMeanwhile, Invalid, Refusal, TooLarge, WrongState
from orchestration.store import StoredOrder, UnitOfWork
from orchestration.store.audit import Changes
from orchestration.store.calls import limited_workflows
from orchestration.store.orders import ids_by_key
from orchestration.store.variables import SHARE_ABOVE, SharedSet, size_of

from . import audit
from .keys import digest_of, is_repeat, stored_digests
from .order_audit import entry_for, record_submits, values_of

LARGEST_BATCH, LONGEST_KEY, LONGEST_REASON = 10_000, 200, 2000
START_TOLERANCE = 5 * 60  # A start time this many seconds ago still means now, since clocks differ and forms take time.


@dataclass(frozen=True)
class Submission:
    workflow: str
    variables: Mapping[str, str] = field(default_factory=dict)
    start_at: datetime | None = None
    order_date: date | None = None
    key: str | None = None  # A key that the workflow has seen with the same variables gives that order again.
    at: str = ""
    reason: str = ""
    priority: int | None = None  # With None, it is the workflow's.
    shown_version: int | None = None  # With this id, it is refused if the workflow has moved on to another version.
    schedule: int | None = None  # This is the position of the schedule that starts it.
    backfill: int = 0  # This is the id of the backfill that makes it.
    hold_if_disabled: bool = False  # A trigger loses no work, so its order is made even then, and waits.
    on_behalf_of: Sequence[str] = ()  # Like the principal, these people may not approve the order.

    def as_changes(self) -> Changes:
        """Returns what the audit record keeps of it."""
        options = {"at": self.at or None, "start_at": self.start_at, "order_date": self.order_date}
        given: dict[str, object] = {**options, "priority": self.priority}
        return {**{name: (None, value) for name, value in given.items()}, **values_of(self.variables)}


@transactional
def submit(submissions: Sequence[Submission], principal: Principal) -> list[int]:
    """Stores all the orders or none. Returns their ids, in the sequence given."""
    if len(submissions) > LARGEST_BATCH:
        raise TooLarge(f"A batch has at most {LARGEST_BATCH:,} orders, and this one has {len(submissions):,}.")
    if principal.is_a_job:
        inherited = _submitters_of(int(principal.name.removeprefix("order ")))
        submissions = [replace(each, on_behalf_of=inherited) for each in submissions]
    unit = UnitOfWork()
    orders = add_orders(unit, submissions, principal, by_hand=not principal.is_a_job)
    if principal.is_a_person:
        unit.settle()  # This gives the new orders their ids.
        made = {order: given for order, given in zip(orders, submissions, strict=True) if not isinstance(order, int)}
        record_submits(unit, principal, made)
    unit.commit()
    return [order if isinstance(order, int) else order.id for order in orders]


def _submitters_of(order_id: int) -> list[str]:
    order = Order.objects.filter(id=order_id).only("engine", "submitted_by").first()
    return order.submitters if order else []


def add_orders(
    unit: UnitOfWork, submissions: Sequence[Submission], principal: Principal, by_hand: bool = False
) -> list[StoredOrder | int]:
    """New orders get their ids when the unit of work settles. A repeated key gives the id of its order.

    A person knows that an order is late, so with `by_hand` a clock deadline that has passed raises nothing.
    """
    principal.require_somewhere(Right.OPERATE)
    workflows = get_workflows(principal, dict.fromkeys(each.workflow for each in submissions))
    for name in workflows:
        principal.require_right(Right.OPERATE, name)
    keys: dict[str, set[str]] = {}
    for each in submissions:
        if each.key:
            key = revealed(each.key)
            check_text("The key", key, LONGEST_KEY)
            # A key is stored hidden if the job that gave it had a secret in it.
            keys.setdefault(each.workflow, set()).update((key, hide_all(key)))
    limited = limited_workflows((each.id, each.version_id) for each in workflows.values())
    unit.lock_workflows(limited | {workflows[name].id for name in keys})
    seen: dict[tuple[str, str | None], StoredOrder | int] = {}
    for name, given in keys.items():
        seen |= {(name, revealed(key)): number for key, number in ids_by_key(workflows[name].id, given).items()}
    digests = stored_digests([order for order in seen.values() if isinstance(order, int)]) if seen else {}

    shared = _share_large_defaults(unit, workflows.values()) if len(submissions) > len(workflows) else {}
    orders, calendars = [], calendars_for(each.graph.workflow for each in workflows.values())
    for number, each in enumerate(submissions, 1):
        name_and_key = each.workflow, each.key and revealed(each.key)
        try:
            if order := seen.get(name_and_key):
                _check_is_repeat(order, each, digests)
            else:
                workflow = workflows[each.workflow]
                order = _new_order(unit, workflow, each, principal, calendars, shared.get(each.workflow), by_hand)
        except Refusal as refusal:
            if len(submissions) > 1:
                refusal.args = (f"Order {number} of the batch: {refusal}",)
            raise
        if each.key:
            seen[name_and_key] = order
        orders.append(order)
    return orders


def _check_is_repeat(order: StoredOrder | int, given: Submission, digests: Mapping[int, str | None]) -> None:
    for name, value in given.variables.items():
        check_text(f"The variable {name[:100]}", value)
    if isinstance(order, int):
        digest, holder = digests.get(order), f"order {order}"
    else:
        digest, holder = order.origin["submitted_digest"], "an earlier order of the batch"
    if not is_repeat(digest, given.variables):
        raise WrongState(f"The key belongs to {holder}, which was submitted with other variables. Use another key.")


def _share_large_defaults(unit: UnitOfWork, workflows: Iterable[Workflow]) -> dict[str, SharedSet]:
    """Stores large default values once, or else each order of a batch would store its own copy."""
    shared = {}
    for workflow in workflows:
        variables = workflow.graph.workflow.variables.items()
        defaults = {name: variable.default for name, variable in variables if not variable.required}
        if size_of(defaults) > SHARE_ABOVE:
            shared[workflow.name] = unit.pending.share_variables(defaults)
    return shared


def _new_order(
    unit: UnitOfWork,
    workflow: Workflow,
    given: Submission,
    principal: Principal,
    calendars: Calendars,
    shared: SharedSet | None,
    by_hand: bool,
) -> StoredOrder:
    if not (workflow.enabled or given.hold_if_disabled):
        raise WrongState(f"The workflow {workflow.name} is disabled ({workflow.disabled_because}).")
    if given.shown_version not in (None, workflow.version_id):
        version = workflow.version
        change = f"{version.created_by} has stored version {version.number} of {workflow.name} since you looked."
        raise ChangedMeanwhile(f"{change} Check the variables, and submit again.", version.id)
    definition = workflow.graph.workflow
    check_variables(workflow.name, given.variables, definition.variables)
    check_not_blank(definition, given.variables)
    checked_reason(given.reason)
    if given.priority is not None:
        check_priority(given.priority)
    start = _start_seconds(given.start_at, unit.now) if given.start_at else unit.now
    day = given.order_date or _day_of(start, calendars[definition.calendar] if definition.calendar else None)
    variables = with_defaults(definition, given.variables)
    state = State(backfill=given.backfill, submitters=list(dict.fromkeys([*given.on_behalf_of, principal.name])))
    order = StoredOrder(workflow.id, workflow.version_id, state, day.isoformat(), variables)
    order.origin = {"key": given.key or None, "submitted_by": principal.name, "reason": given.reason}
    if given.key:
        order.origin["submitted_digest"] = digest_of(workflow.version_id, given.variables)
    if start > unit.now:
        order.origin["start_at"] = time.stamp(start)
    order.shared_variables = shared
    past_deadline = by_hand and _is_past_clock_deadline(definition, calendars, day, start)
    held = not workflow.enabled
    unit.apply(
        order,
        Created(
            start - unit.now,
            given.at,
            priority=given.priority,
            deferred=unit.full,
            held=held,
            past_deadline=past_deadline,
            by_hand=by_hand,
            schedule=given.schedule,
        ),
    )
    return order


def _is_past_clock_deadline(definition: language.Workflow, calendars: Calendars, day: date, start: float) -> bool:
    if not isinstance(definition.deadline, language.ClockTime):
        return False
    calendar = language.calendar_of(definition, calendars, timezone.get_default_timezone_name())
    return calendar.moment_of(definition.deadline, day).timestamp() <= start


def _day_of(start: float, calendar: Calendar | None) -> date:
    moment = datetime.fromtimestamp(start, UTC)
    return calendar.business_day(moment) if calendar else moment.astimezone(timezone.get_default_timezone()).date()


def _start_seconds(moment: datetime, now: float) -> float:
    if moment.tzinfo is None:
        raise Invalid("The start time needs an offset from UTC, as in 2027-01-31T02:30:00+01:00.")
    if not 1970 < moment.year < 9000:
        raise Invalid("The start time must lie between the years 1971 and 8999.")
    if moment.timestamp() < now - START_TOLERANCE:
        raise Invalid(f"The start time {moment:%Y-%m-%d %H:%M %Z} has passed. Leave it out to start the order now.")
    return max(moment.timestamp(), now)


@transactional
def resubmit(
    order_id: int, principal: Principal, reason: str = "", at: str = "", variables: Mapping[str, str] | None = None
) -> int:
    """Makes a new order with the date of a final one, and with its variables apart from those that are given.

    The registry says which orders allow it.
    """
    audit.require_reason(principal, reason)
    old: Order = get_order(principal, order_id)
    declared = get_workflow(principal, old.workflow.name).graph.workflow.variables
    kept = {name: value for name, value in old.variables.values.items() if name in declared}
    changed = {name: without_the_mask(name, value, kept.get(name, "")) for name, value in (variables or {}).items()}
    unit = UnitOfWork()
    unit.lock_workflows(limited_workflows([(old.workflow_id, old.workflow.version_id)]))
    again = Submission(old.workflow.name, kept | changed, order_date=old.order_date, at=at, reason=reason)
    (new,) = add_orders(unit, [replace(again, on_behalf_of=old.submitters)], principal, by_hand=True)
    assert isinstance(new, StoredOrder)
    unit.record(new, history.Resubmission(old.id, at), principal.name)
    unit.settle()
    unit.load([old.id])
    unit.record(unit.orders[old.id], history.Resubmitted(new.id, reason), principal.name)
    changes = {"order": (old.id, new.id), "at": (None, at or None), **values_of(changed, kept)}
    unit.pending.audit(principal, entry_for(unit.orders[old.id], "resubmit", reason, changes))
    unit.pending.audit(principal, entry_for(new, "submit", reason, again.as_changes()))
    unit.commit()
    return new.id


def check_priority(priority: int) -> None:
    if not LOWEST_PRIORITY <= priority <= HIGHEST_PRIORITY:
        raise Invalid(f"A priority is a number from {LOWEST_PRIORITY} to {HIGHEST_PRIORITY}.")


def checked_reason(reason: str) -> str:
    """Raises a refusal for a reason that cannot be stored, so call it before any work."""
    check_text("The reason", reason, LONGEST_REASON)
    return reason
