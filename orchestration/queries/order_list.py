"""The list of orders, for the monitor, its bulk actions, the API and the commands."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property, partial

from django.db import connection
from django.db.models import F, Q, QuerySet

from orchestration.engine.states import FINAL, OPEN, OrderState, RunState
from orchestration.models import Order, Run
from orchestration.principal import Principal

from .counts import OrderCounts
from .filters import matches, without_blanks
from .indexes import InIds, newest_with, up_to_the_newest_of, without_index
from .orders import order_summaries
from .paging import Page, PageRequest, merge, page_of_ids
from .scanning import Period, page_of_matches
from .search import OrderSearch
from .workflows import WorkflowIndex

ALL_STATES = [state.value for state in OrderState]
# The most urgent state comes first.
OPEN_STATES = [state.value for state in OrderState if state in OPEN]
FINAL_STATES = [state.value for state in OrderState if state in FINAL]
# Up to this many orders, PostgreSQL fetches and sorts them sooner than it finds them among the others.
FEW_ORDERS = 5_000
MOST_COUNTED = 500  # Of the orders that a search finds, so many open and so many final ones are counted.


@dataclass(frozen=True)
class OrderFilter:
    workflows: Sequence[str] = ()
    folders: Sequence[str] = ()
    states: Sequence[str] = ()
    parents: Sequence[int] = ()
    workstations: Sequence[str] = ()  # This selects the orders that run there now, or lost a run there.
    order_dates: Sequence[date] = ()
    since: datetime | None = None
    search: str = ""
    must_exist: bool = True


def list_orders(who: Principal, wanted: OrderFilter, request: PageRequest) -> Page[Order]:
    """Lists orders newest first, each with its workflow and version number."""
    page = OrderList(who, wanted).page(request)
    return page.with_items(order_summaries(who, page.items))


class OrderList:
    """The orders that a filter selects. One request can ask it for several pages and counts."""

    def __init__(self, who: Principal, wanted: OrderFilter, index: WorkflowIndex | None = None) -> None:
        self.who, self.wanted, self.index = who, wanted, index or WorkflowIndex(who)
        self.states = [state for state in ALL_STATES if state in wanted.states or not wanted.states]
        self.workflow_ids = self.index.select(wanted.workflows, wanted.folders, wanted.must_exist)
        self.search = wanted.search
        # Once a search of some states has come to its end, these hold the states and all that it found.
        self._searched_states: set[str] = set()
        self._all_found: list[int] = []
        if named := self._workflows_named(wanted.search):
            # A workflow's full name means that workflow, and not the others whose name or data contain it.
            self.workflow_ids, self.search = self._within_selection(named), ""

    def _workflows_named(self, text: str) -> set[int]:
        found = self.index.search(text) if text else []
        exact = {each.id for each in found if each.name == text}
        return exact or {each.id for each in found if each.name.casefold() == text.casefold()}

    def _within_selection(self, workflow_ids: set[int]) -> set[int]:
        return workflow_ids if self.workflow_ids is None else workflow_ids & self.workflow_ids

    @cached_property
    def _found_by_name(self) -> set[int]:
        return self._within_selection({each.id for each in self.index.search(self.search)}) if self.search else set()

    @property
    def _has_row_filter(self) -> bool:
        wanted = self.wanted
        return any((wanted.since, wanted.parents, wanted.order_dates, without_blanks(wanted.workstations)))

    @property
    def needs_scan(self) -> bool:
        """Says whether there is a filter that the stored counts know nothing of."""
        return bool(self.search) or self._has_row_filter

    def page(self, request: PageRequest, only_states: Collection[str] | None = None) -> Page[int]:
        """Returns ids, newest first. `only_states` leaves out the states that an action has no use for."""
        states = [state for state in self.states if only_states is None or state in only_states]
        return self._matching(states, request)

    def _matching(self, states: list[str], request: PageRequest) -> Page[int]:
        orders = self._indexed(states, self.workflow_ids).filter(self._in_period)
        if not self._text:
            return page_of_ids(orders, request)
        if self._searched_states.issuperset(states):
            found = page_of_ids(orders.filter(InIds(F("id"), self._all_found)), request)
        else:
            found = page_of_matches(orders, self._text.condition, partial(self._text.candidates, states), request)
            if not (request.cursor or found.next):
                self._searched_states, self._all_found = set(states), found.items
        if not self._found_by_name:
            return found
        by_name = page_of_ids(self._indexed(states, self._found_by_name).filter(self._in_period), request)
        return merge(found, by_name, request.size)

    @cached_property
    def _text(self) -> OrderSearch | None:
        return OrderSearch(self.search) if self.search else None

    @cached_property
    def _in_period(self) -> Q:
        return Period("submitted_at", self.wanted.since).along_ids(Order)

    def newest_ids(self, state: str, count: int, workflow_ids: set[int] | None = None) -> list[int]:
        """Returns the newest orders in one state, of the selected workflows or of those among `workflow_ids`."""
        among = self.workflow_ids if workflow_ids is None else self._within_selection(workflow_ids)
        return list(self._indexed([state], among).values_list("id", flat=True)[:count])

    @cached_property
    def counts(self) -> OrderCounts:
        """Counts the orders that pass every filter but the one on states."""
        stored = self.index.counts.counts
        if not self.needs_scan:
            selected = self.workflow_ids
            return OrderCounts(Counter({key: n for key, n in stored.items() if selected is None or key[0] in selected}))
        counts, incomplete = Counter[tuple[int, str]](), []
        # Open orders are counted by themselves, or the history would crowd them out.
        for states in (OPEN_STATES, FINAL_STATES):
            found = self._matching(states, PageRequest(MOST_COUNTED))
            counts.update(Order.objects.filter(id__in=found.items).values_list("workflow_id", "state"))
            incomplete += states if found.next else []
        if not self._has_row_filter:
            counts |= Counter({key: count for key, count in stored.items() if key[0] in self._found_by_name})
        return OrderCounts(counts, incomplete)

    def _indexed(self, states: list[str], workflow_ids: set[int] | None) -> QuerySet[Order]:
        """Returns the orders newest first, worded so that either database takes the right index."""
        orders = Order.objects.order_by("-id")  # For a member, `workflow_ids` is never None.
        if self.wanted.order_dates or self.wanted.parents or self._on_workstations is not None:
            # These leave few enough orders to check the other filters one by one.
            if self.wanted.order_dates:
                orders = newest_with(orders, "order_date", set(self.wanted.order_dates))
            if self.wanted.parents:
                orders = newest_with(orders, "parent_id", set(self.wanted.parents))
            if self._on_workstations is not None:
                orders = orders.filter(id__in=self._on_workstations)
            of_workflows = Q() if workflow_ids is None else without_index("workflow_id", workflow_ids)
            return orders.filter(of_workflows, without_index("state", states))
        if workflow_ids is not None:
            sizes = {id: size for id, size in self.index.counts.by_workflow(states).items() if id in workflow_ids}
            if len(sizes) == 1 and states == ALL_STATES:
                return newest_with(orders, "workflow_id", sizes.keys())
            if sizes and connection.vendor == "sqlite":
                # Given two real lists, SQLite takes the index on both columns, and stops early in each part of it.
                return orders.filter(workflow_id__in=[*sizes, 0], state__in=[*states, "#"])
            orders = orders.filter(workflow_id__in=sizes)
            if sum(sizes.values()) <= FEW_ORDERS:
                return orders.filter(state__in=states).order_by((F("id") + 0).desc())
            orders = up_to_the_newest_of(orders, sizes)
        if states == ALL_STATES:
            return orders
        if len(states) > 1 and set(states) <= set(OPEN_STATES):
            # Open orders have an index of their own.
            return orders.filter(Q() if states == OPEN_STATES else without_index("state", states), ended_at=None)
        return newest_with(orders, "state", states)

    @cached_property
    def _on_workstations(self) -> set[int] | None:
        if not (wanted := without_blanks(self.wanted.workstations)):
            return None
        # The names are compared here, or the database might walk through all that a workstation has ever run.
        runs = Run.objects.filter(state__in=[RunState.RUNNING.value, RunState.LOST.value])
        return {order for order, name in runs.values_list("order_id", "workstation") if matches(name, wanted)}
