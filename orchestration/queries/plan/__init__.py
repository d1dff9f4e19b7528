"""The plan: a date's orders and starts with their forecast, and what each failure costs.

| module | job |
|---|---|
| `catalog`, `orders`, `night` | read what `orchestration.forecast` is told |
| `snapshots`, `days` | make the forecast and a date's plan, which are the same for every reader |
| `copies` | keeps those fresh, and shares them between processes |
| `view`, `details`, `listing`, `costs` | give one reader the `rows` that they may see |
"""

from .costs import costs_of, costs_of_causes, most_urgent, orders_in_danger
from .listing import current_date, day_plan, list_rows, rows_of_orders, upcoming_starts
from .rows import (
    Awaited,
    Blame,
    Cost,
    DayPlan,
    DaySummary,
    Deadline,
    PlanFilter,
    PlanGroup,
    PlanLine,
    PlanRow,
    Span,
    SpanKind,
    Tick,
    Upcoming,
)

__all__ = [
    "Awaited",
    "Blame",
    "Cost",
    "DayPlan",
    "DaySummary",
    "Deadline",
    "PlanFilter",
    "PlanGroup",
    "PlanLine",
    "PlanRow",
    "Span",
    "SpanKind",
    "Tick",
    "Upcoming",
    "costs_of",
    "costs_of_causes",
    "current_date",
    "day_plan",
    "list_rows",
    "most_urgent",
    "orders_in_danger",
    "rows_of_orders",
    "upcoming_starts",
]
