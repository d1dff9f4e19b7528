"""What a page must know about some orders beyond their own rows. Each part takes one query for all of them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from django.db.models import OuterRef, Subquery

from orchestration.engine.waits import WaitKind
from orchestration.language import Teams
from orchestration.models import HistoryLine, Hold, Order, Rule, Wait, Workstation
from orchestration.models.teams import teams_in_force
from orchestration.principal import SYSTEM
from orchestration.store import reports
from orchestration.store.holds import id_in

from .families import StuckDescendants, callees_of, stuck_below_children
from .holds import current_holds, holds_by_id, waiting_behind_breakers
from .resources import ResourceUse, amounts_awaited, resources_with_holders
from .rules import rules_by_id
from .upstreams import Standings
from .visibility import sees_everything
from .workflows import WorkflowIndex
from .workstations import all_workstations

RECENT_RUNS = 24
MOST_HOLDS = 1000


class RunSummary(NamedTuple):
    """As much of a run as a list of orders shows."""

    id: int
    step: str
    job: str
    recovery: bool
    state: str
    warning: bool
    target: str
    workstation: str
    progress: int | None
    progress_text: str
    text: str


class OrderContext:
    """`orders` must come from a query that was made for the principal of `index`."""

    def __init__(self, orders: Sequence[Order], index: WorkflowIndex, workstations: list[Workstation]) -> None:
        self.orders, self.index, self._visible_workstations = orders, index, workstations

    @cached_property
    def workstations(self) -> list[Workstation]:
        """They tell whether a run can start. An order of an older version may wait for one that a member cannot see."""
        return self._visible_workstations if sees_everything(self.index.who) else all_workstations(SYSTEM)

    @cached_property
    def runs(self) -> dict[int, list[RunSummary]]:
        """Holds each order's last few runs, oldest first."""
        found = defaultdict(list)
        ids = [order.id for order in self.orders]
        for order, *run in sorted(reports.newest_runs_of_orders(ids, ["order_id", *RunSummary._fields], RECENT_RUNS)):
            found[order].append(RunSummary(*run))
        return found

    @cached_property
    def waits(self) -> dict[int, list[Wait]]:
        found = defaultdict(list)
        for wait in Wait.objects.filter(order_id__in=[order.id for order in self.orders if not order.ended_at]):
            found[wait.order_id].append(wait)
        return found

    @cached_property
    def standings(self) -> Standings:
        """Reads the standings for all the orders' first waits together. Any other is read when a page asks for it."""
        standings, firsts = Standings(), set()
        for waits in self.waits.values():
            awaited = [(wait.kind, wait.resource) for wait in waits if wait.kind == WaitKind.WORKFLOW and wait.resource]
            firsts.update(awaited[:1])
        standings.read(firsts)
        return standings

    @cached_property
    def stopped_by(self) -> dict[int, HistoryLine]:
        """Holds the history's last line about each order's suspension or cancellation."""
        stopped = [order.id for order in self.orders if order.position.suspended or order.position.cancelled]
        lines = HistoryLine.objects.filter(kind__in=["suspended", "cancelled"], order_id=OuterRef("id"))
        last = Order.objects.filter(id__in=stopped).values(last=Subquery(lines.order_by("-id").values("id")[:1]))
        return {line.order_id: line for line in HistoryLine.objects.filter(id__in=last)}

    @cached_property
    def stuck_below(self) -> dict[tuple[int, str], StuckDescendants]:
        return stuck_below_children(self.index.who, self.orders)

    @cached_property
    def callees(self) -> dict[int | None, Order]:
        """Holds the open callee of each order that stands at a call."""
        callers = [order.id for order in self.orders if order.position.has_open_children]
        return {
            callee.parent_id: callee for callee in callees_of(self.index.who, callers, len(callers), only_open=True)
        }

    @cached_property
    def heads(self) -> dict[str | None, tuple[int, str]]:
        """Holds the id and the state of the order at the head of each serial line that these orders wait in."""
        lines = {wait.resource for waits in self.waits.values() for wait in waits if wait.kind == WaitKind.SERIAL_LINE}
        heads = Order.objects.filter(line__in=lines).values_list("line", "id", "state")
        return {line: (order, state) for line, order, state in heads}

    def _awaited(self, kind: WaitKind) -> dict[str, int]:
        """Returns the id of the hold or the rule that each `resource` among the waits of this kind stands for."""
        names = {wait.resource for waits in self.waits.values() for wait in waits if wait.kind == kind}
        return {name: id_in(name) for name in names}

    @cached_property
    def resources(self) -> dict[str, ResourceUse]:
        """Has the resources that these orders wait for, by name."""
        lines = {wait.resource for waits in self.waits.values() for wait in waits if wait.kind == WaitKind.UNITS}
        return resources_with_holders(self.index.who, {name for line in lines for name in amounts_awaited(line)})

    def holds_reaching(self, workflow: str) -> list[Hold]:
        """Returns the active holds, without those that are limited to teams which do not have the workflow."""
        return [hold for hold in self._active_holds if not hold.teams or self._teams.any_has(hold.teams, workflow)]

    @cached_property
    def _teams(self) -> Teams:
        return teams_in_force()

    @cached_property
    def _active_holds(self) -> list[Hold]:
        return [hold for hold in current_holds(self.index.who, MOST_HOLDS) if hold.state == "active"]

    @cached_property
    def holds(self) -> dict[str, Hold]:
        """Has the holds that these orders wait for, by their waits' `resource`."""
        awaited = self._awaited(WaitKind.HOLD)
        found = holds_by_id(set(awaited.values()))
        return {name: found[number] for name, number in awaited.items()}

    @cached_property
    def breakers(self) -> dict[str, tuple[Rule, int]]:
        """Has the rules whose breakers these orders wait for, each with the number of jobs that wait behind it."""
        awaited, who = self._awaited(WaitKind.BREAKER), self.index.who
        rules, waiting = rules_by_id(who, set(awaited.values())), waiting_behind_breakers(who)
        return {name: (rules[number], waiting[number]) for name, number in awaited.items()}
