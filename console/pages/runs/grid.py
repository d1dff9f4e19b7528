"""One workflow's steps against its recent orders."""

from collections import defaultdict
from dataclasses import dataclass

from django.utils.safestring import SafeString

from orchestration.models import Workflow
from orchestration.principal import Principal
from orchestration.queries.families import callees_above
from orchestration.queries.runs import recent_step_results

from ..looks import LOOKS
from ..tags import icon

MOST_ORDERS, MOST_STEPS, MOST_RUNS = 40, 30, 2000
WORST_FIRST = ["abend", "fail", "lost", "running", "ready", "cancelled", "warning", "succ", "suppr"]


@dataclass
class Grid:
    orders: list[int]
    steps: list[tuple[str, SafeString]]  # Each step comes with its row of cells.
    more_steps: int


def grid_of(who: Principal, workflow: Workflow) -> Grid | None:
    """A cell is a step's last run. Where children ran the step, it is the worst of theirs."""
    last: dict[tuple[int, str], dict[int, tuple[str, int]]] = defaultdict(dict)
    runs = [run for run in recent_step_results(who, workflow.id, MOST_RUNS) if not run.recovery]
    callees = callees_above(who, {run.order_id for run in runs if run.order_id != run.root_id})
    for run in runs:
        column = callees.get(run.order_id, run.root_id)
        last[column, run.step].setdefault(run.order_id, ("warning" if run.warning else run.state, run.id))
    orders = sorted({root for root, _ in last})[-MOST_ORDERS:]
    if not orders:
        return None
    ran = {step for _, step in last}
    keys = [key for key, node in workflow.graph.nodes.items() if node.job]
    chosen = keys if len(keys) <= MOST_STEPS else [key for key in keys if key in ran][-MOST_STEPS:]
    steps = [(key, SafeString("".join(_cell(order, last[order, key]) for order in orders))) for key in chosen]
    return Grid(orders, steps, len(keys) - len(chosen))


def _cell(order: int, runs: dict[int, tuple[str, int]]) -> str:
    if not runs:
        return "<span></span>"
    state, run = min(runs.values(), key=lambda each: WORST_FIRST.index(each[0]))
    look = LOOKS[state]

    title = f"Order {order}: {look.word}"
    return f'<a class="{look.tone}" href="/runs/{run}/" title="{title}" tabindex="-1">{icon(look.icon)}</a>'
