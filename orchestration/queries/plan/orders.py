"""Reads the open orders for the forecast, and works out which start and which deadline an order has."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from math import inf

import msgspec

from orchestration.engine.states import OPEN
from orchestration.engine.waits import WaitKind
from orchestration.forecast.night import OpenOrder, RunningJob
from orchestration.forecast.outline import Fork, Stream, every_step
from orchestration.hidden_text import masked
from orchestration.models import DeadlineAlert, Part
from orchestration.models.orders import read_state
from orchestration.store import CHUNK, plan
from orchestration.store.orders import read_step_state
from orchestration.store.plan import OrderRow

from .catalog import catalog

BY_SCHEDULE = "schedule"
CLOCKS_DIFFER_BY = 0.5  # An order can be stamped so many seconds before the time that it was made for.
FEW, MOST_A_WORKFLOW, MOST_OF_CROWDS = 50, 1500, 30_000


def share_of(counts: Iterable[int]) -> int:
    """Returns how many orders or starts of each workflow the plan looks at one by one, given how many each has."""
    crowds = sum(count > FEW for count in counts)
    return max(FEW, min(MOST_A_WORKFLOW, MOST_OF_CROWDS // max(crowds, 1)))


def open_orders(decided: Mapping[int, float]) -> list[OpenOrder]:
    """`decided` has the planned start of each order that a person has made of one."""
    counts = plan.order_counts([state.value for state in OPEN])
    most, by_state = share_of(count for *_, count in counts), defaultdict(list)
    for workflow_id, name, _ in counts:
        if workflow_id in catalog.listed:  # One that was applied a moment ago is left to the next forecast.
            by_state[name].append(workflow_id)
    # An order that changes its state between these reads may be found twice.
    rows = {row.id: row for name, ids in by_state.items() for row in plan.oldest_in_state(ids, name, most)}
    versions = catalog.versions({row.version_id for row in rows.values()})
    orders, tops = {}, []
    for id, row in sorted(rows.items()):
        try:
            outline, state = versions[row.version_id].outline, read_state(row.engine)
        except (KeyError, msgspec.DecodeError):
            continue  # The worker reports an order that cannot be read. It must not take the whole plan with it.
        workflow = catalog.listed[row.workflow_id].workflow
        order = orders[id] = OpenOrder(id, workflow, outline, row.order_date, state, row.start_at)
        if row.parent_id is None:
            tops.append(order)
        elif row.parent_id in orders:
            orders[row.parent_id].children.append(order)
        order.line = row.line or ""
    _add_waits_and_runs(orders)
    _add_parts(orders)
    for subject in DeadlineAlert.objects.filter(kind=DeadlineAlert.Kind.GOES_FIRST).values_list("subject", flat=True):
        if int(subject) in orders:
            orders[int(subject)].went_first = True
    whole = [row for row in rows.values() if row.id in orders and not orders[row.id].state.branch_key]
    starts = planned_starts_of(whole, decided)
    for id, start in starts.items():
        orders[id].planned_start = start
    passed = deadlines_by_definition([row for row in whole if orders[row.id].deadline is None], starts)
    for id in were_announced_late(passed):
        orders[id].deadline = passed[id]
    return tops


def _add_waits_and_runs(orders: dict[int, OpenOrder]) -> None:
    for id, kind, step, due_at, resource, pattern in plan.waits_of(orders):
        if kind == WaitKind.DEADLINE:
            orders[id].deadline = due_at
        elif kind == WaitKind.SERIAL_LINE:
            orders[id].line = resource
        elif pattern:
            orders[id].files[step] = masked(pattern)
        elif due_at is not None:
            orders[id].due[kind, step] = due_at
    for order in orders.values():
        if order.outline.serial:
            by_variable = isinstance(catalog.listed[order.workflow.id].version.heading.serial, str)
            order.line = (order.line or f"order {order.id}") if by_variable else ""
    for id, step, started_at, workstation, progress in plan.running_jobs():
        if id in orders:
            orders[id].running[step] = RunningJob(started_at, workstation, progress)


def _add_parts(orders: dict[int, OpenOrder]) -> None:
    keys: dict[int, set[str]] = {}  # These are the steps that have parts, by the identity of an outline.
    for order in orders.values():
        if id(order.outline) not in keys:
            steps = every_step(order.outline.steps)
            keys[id(order.outline)] = {step.key for step in steps if isinstance(step, Stream | Fork)}
    ids = [order.id for order in orders.values() if order.state.at in keys[id(order.outline)]]
    for first in range(0, len(ids), CHUNK):
        parts = Part.objects.filter(order_id__in=ids[first : first + CHUNK])
        for order_id, key, text in parts.values_list("order_id", "key", "step_state"):
            orders[order_id].parts[key] = read_step_state(text)


def planned_starts_of(rows: Iterable[OrderRow], decided: Mapping[int, float]) -> dict[int, float]:
    """Returns the start that each order stands for, if it does. That is the last before it which no later order has."""
    found: dict[int, float] = {}
    taken: dict[tuple[int, object], int] = {}
    for row in sorted(rows, reverse=True):
        if row.id in decided:
            found[row.id] = decided[row.id]
        elif row.submitted_by == BY_SCHEDULE:
            starts, key = catalog.listed[row.workflow_id].starts_on(row.order_date), (row.workflow_id, row.order_date)
            passed = bisect_right(starts, (row.submitted_at + CLOCKS_DIFFER_BY, inf))
            taken[key] = position = min(passed, taken.get(key, passed)) - 1
            if position >= 0:
                found[row.id] = starts[position].at
    return found


def deadlines_by_definition(rows: Sequence[OrderRow], planned_starts: Mapping[int, float]) -> dict[int, float]:
    """Returns the deadline of each order whose version has one, whether or not it applies to that order."""
    versions, found = catalog.versions({row.version_id for row in rows}), {}
    for row in (row for row in rows if row.version_id in versions and versions[row.version_id].has_deadline):
        listed, heading, schedule = catalog.listed[row.workflow_id], versions[row.version_id].heading, None
        if row.id in planned_starts and heading.schedule:
            starts = listed.starts_on(row.order_date)
            position = bisect_left(starts, (planned_starts[row.id], 0))
            schedule = min(starts[position].schedule, len(heading.schedule) - 1) if position < len(starts) else None
        if deadline := listed.moment_of(heading.deadline_for(schedule), row.order_date, row.start_at):
            found[row.id] = deadline
    return found


def were_announced_late(orders: Collection[int]) -> set[int]:
    """Only the history tells, since a clock deadline applies neither to a backfill nor to an order submitted late."""
    return {id for id, *_ in plan.history_of(orders, "deadline_missed")}
