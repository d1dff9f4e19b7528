"""Learns what is usual for each workflow from its finished orders, so a job's own path stores nothing for it."""

from collections import Counter
from collections.abc import Collection, Iterator

import msgspec

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine.history import Approved, ConditionMet
from orchestration.engine.states import OrderState
from orchestration.forecast.night import Workflow
from orchestration.forecast.outline import Approval, Fork, Loop, Wait, every_step
from orchestration.forecast.usual import SAMPLES, Arrival, PastOrder, Samples
from orchestration.language import CommandCondition, EventCondition, FileCondition
from orchestration.models import Order, UsualTimes
from orchestration.models.orders import read_state
from orchestration.queries.plan.catalog import some_workflows
from orchestration.queries.usual import read_samples
from orchestration.store import plan

WORKFLOWS_AT_ONCE = 200
MOST_BRANCHES = 100  # So many of an order's children are looked at, on each level.


def learn() -> bool:
    """Looks at the workflows whose number of finished orders has changed. Returns whether more are waiting."""
    finished = {workflow: count for workflow, _, count in plan.order_counts([OrderState.FINISHED.value])}
    known = {each[0]: each[1:] for each in UsualTimes.objects.values_list("workflow_id", "finished", "learned_at")}
    changed = [id for id, count in finished.items() if id not in known or known[id][0] != count]
    changed.sort(key=lambda id: known[id][1] if id in known else 0)
    if chosen := changed[:WORKFLOWS_AT_ONCE]:
        samples = _with_new_orders(chosen)
        now = time.seconds()
        rows = [
            UsualTimes(
                workflow_id=id, samples=msgspec.json.encode(each).decode(), finished=finished[id], learned_at=now
            )
            for id, each in sorted(samples.items())
        ]
        _save(rows)
    return len(changed) > WORKFLOWS_AT_ONCE


@transactional
def _save(rows: list[UsualTimes]) -> None:
    fields = ["samples", "finished", "learned_at"]
    UsualTimes.objects.bulk_create(rows, update_conflicts=True, unique_fields=["workflow"], update_fields=fields)


def _with_new_orders(ids: Collection[int]) -> dict[int, Samples]:
    stored = dict(UsualTimes.objects.filter(workflow_id__in=ids).values_list("workflow_id", "samples"))
    samples = {id: read_samples(stored[id]) if id in stored else Samples() for id in ids}
    rows = sorted(row for row in plan.newest_finished(ids, SAMPLES) if row.id not in samples[row.workflow_id].orders)
    workflows = some_workflows({row.workflow_id for row in rows})
    rows = [row for row in rows if row.workflow_id in workflows]
    for row, past in zip(rows, _past_orders(rows, workflows), strict=True):
        samples[row.workflow_id].add(past, workflows[row.workflow_id].outline.steps)
    return samples


def _past_orders(rows: list[plan.OrderRow], workflows: dict[int, Workflow]) -> list[PastOrder]:
    past: dict[int, PastOrder] = {}  # A branch's id leads to the same object as the id of its order.
    awaited: dict[int, set[str]] = {}
    for row in rows:
        workflow = workflows[row.workflow_id]
        started = row.start_at - workflow.calendar.day_begins(row.order_date).timestamp()
        past[row.id] = PastOrder(row.id, round(started, 3))
        steps = list(every_step(workflow.outline.steps))
        awaited[row.id] = {
            condition.summary
            for step in steps
            if isinstance(step, Wait)
            for condition in step.conditions
            if isinstance(condition, FileCondition | EventCondition | CommandCondition | Approval)
        }
        if any(isinstance(step, Fork | Loop) for step in steps):
            past |= dict.fromkeys(_add_widths(past[row.id]), past[row.id])
    for order, step, job, seconds in plan.successful_runs(past):
        past[order].seconds.setdefault(job, []).append(seconds)
        past[order].steps_run.add(step)
    starts = {row.id: row.start_at for row in rows}
    for order, at, summary in _arrivals([id for id in past if awaited[past[id].id]]):
        top = past[order]
        if summary in awaited[top.id]:
            after_start = round(at - starts[top.id], 3)
            top.arrivals[summary] = Arrival(after_start, top.started + after_start)
    return [past[row.id] for row in rows]


def _arrivals(orders: list[int]) -> Iterator[tuple[int, float, str]]:
    for order, at, data in plan.history_of(orders, "condition_met"):
        yield order, at, msgspec.json.decode(data, type=ConditionMet).awaited
    for order, at, data in plan.history_of(orders, "approved"):
        yield order, at, Approval(msgspec.json.decode(data, type=Approved).step).summary


def _add_widths(order: PastOrder) -> list[int]:
    """Notes how many children each for_each had. Returns the ids of the branches that were looked at."""
    parents, found = [order.id], []
    while parents:
        children = Order.objects.filter(parent_id__in=parents).exclude(branch="").order_by("id")
        # A child's `part` is the key of its step and its number in the list, so the last ones tell the length.
        ends = {
            *children.values_list("id", "engine")[:MOST_BRANCHES],
            *children.reverse().values_list("id", "engine")[:MOST_BRANCHES],
        }
        widths = Counter[str]()
        for _, engine in ends:
            step, _, number = read_state(engine).part.rpartition("/")
            if number.isdigit():
                widths[step] = max(widths[step], int(number) + 1)
        order.widths |= widths
        parents = [id for id, _ in ends]
        found += parents
    return found
