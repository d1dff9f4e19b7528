"""How many orders there are. The figures come from the stored counts, so no query here counts rows."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet, Sum

from orchestration.engine.states import OrderState
from orchestration.models import OrderCount
from orchestration.principal import Principal

from .visibility import visible


@dataclass(frozen=True)
class OrderCounts:
    """The number of orders by workflow id and state, children included."""

    counts: Counter[tuple[int, str]]
    incomplete: Collection[str] = ()  # In these states there may be more, since counting stopped at a limit.

    def by_state(self, workflow_ids: Collection[int] | None = None) -> Counter[str]:
        found: Counter[str] = Counter()
        for (workflow, state), count in self.counts.items():
            if workflow_ids is None or workflow in workflow_ids:
                found[state] += count
        return found

    def by_workflow(self, states: Collection[str]) -> Counter[int]:
        found: Counter[int] = Counter()
        for (workflow, state), count in self.counts.items():
            if state in states:
                found[workflow] += count
        return found


def _stored(who: Principal, workflow_ids: Collection[int] | None) -> QuerySet[OrderCount]:
    rows = visible(who, OrderCount.objects.all())
    return rows if workflow_ids is None else rows.filter(workflow_id__in=workflow_ids)


def order_counts(who: Principal, workflow_ids: Collection[int] | None = None) -> OrderCounts:
    rows = _stored(who, workflow_ids).filter(hour=0).values_list("workflow_id", "name").annotate(Sum("count"))
    return OrderCounts(Counter({(workflow, state): int(count) for workflow, state, count in rows if count}))


def orders_in_each_state(who: Principal, workflow_ids: Collection[int] | None = None) -> dict[str, int]:
    """Has an entry for every state, also those without an order."""
    found = dict(_stored(who, workflow_ids).filter(hour=0).values_list("name").annotate(Sum("count")))
    return {state.value: int(found.get(state, 0)) for state in OrderState}


def failed_orders(who: Principal) -> int:
    """Counts the failed orders, which are those on the error list."""
    rows = _stored(who, None).filter(hour=0, name=OrderState.FAILED.value)
    return int(rows.aggregate(total=Sum("count"))["total"] or 0)


def ended_since(who: Principal, moment: datetime, workflow_ids: Collection[int] | None) -> Counter[str]:
    """Counts the orders that finished or were cancelled in the hour of `moment` or later."""
    rows = _stored(who, workflow_ids).filter(hour__gte=int(moment.timestamp() // 3600))
    found = Counter({name: int(count) for name, count in rows.values_list("name").annotate(Sum("count"))})
    return Counter(finished=found["successful"] + found["unsuccessful"], cancelled=found["cancelled"])


def outcomes_by_hour(
    who: Principal, hours: range, workflow_ids: Collection[int] | None
) -> tuple[Counter[int], Counter[int]]:
    """Returns the successes and the failures in each of these hours since 1970."""
    rows = _stored(who, workflow_ids).filter(hour__in=hours).exclude(name="cancelled")
    successes, failures = Counter[int](), Counter[int]()
    for hour, name, count in rows.values_list("hour", "name").annotate(Sum("count")):
        (successes if name == "successful" else failures)[hour] += int(count)
    return successes, failures
