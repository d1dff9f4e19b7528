"""Which orders the monitor's URL selects. The monitor lists them, and a bulk action takes all of them."""

from collections.abc import Collection

from django.http import HttpRequest

from console.accounts.access import principal_of
from orchestration.engine.states import OrderState
from orchestration.queries.errors import Cause
from orchestration.queries.order_list import ALL_STATES, OPEN_STATES, OrderFilter, OrderList
from orchestration.queries.orders import order_ids_within
from orchestration.queries.paging import PAGE_SIZE, Page, PageRequest
from orchestration.queries.plan import most_urgent, orders_in_danger

from .. import params

# A cause or a workflow with more orders than this gives way to the others in the overview.
FLOOD = 10
# The first page begins with at most this many of the failures that put a deadline at risk, and so many other
# orders that are at risk or late.
MOST_URGENT, MOST_IN_DANGER = 20, 10


class Selection:
    def __init__(self, request: HttpRequest) -> None:
        # With no state in the URL, the monitor shows the open orders.
        self.state = params.choices(request, "state", [*OrderState, "all"])
        self.folder, self.workflow = params.texts(request, "folder"), params.texts(request, "workflow")
        self.workstation, self.parent = (
            params.texts(request, "workstation"),
            params.numbers(params.texts(request, "parent")),
        )
        self.since, self.q = params.choice(request, "since", params.PERIODS), params.text(request, "q")
        self.order_date = params.dates(request, "order_date")
        self.page_request = params.page_request(request)
        wanted = OrderFilter(
            workflows=self.workflow,
            folders=self.folder,
            states=ALL_STATES if "all" in self.state else self.state or OPEN_STATES,
            parents=self.parent,
            workstations=self.workstation,
            order_dates=self.order_date,
            since=params.since(request),
            search=self.q,
            must_exist=False,
        )
        self.orders = OrderList(principal_of(request), wanted)

    @property
    def query(self) -> str:
        return self.link("")

    def link(self, path: str = "/", **changes: object) -> str:
        names = ("state", "folder", "workflow", "workstation", "parent", "order_date", "since", "q")
        return params.link(path, **{name: getattr(self, name) for name in names} | changes)

    @property
    def is_filtered(self) -> bool:
        """Says whether there is any filter besides the state."""
        return self.orders.needs_scan or bool(self.q or self.folder or self.workflow)

    @property
    def total(self) -> int | None:
        """Counts the selected orders, or returns None if the search stopped before it had counted all."""
        counts, states = self.orders.counts, self.orders.states
        if any(state in counts.incomplete for state in states):
            return None
        return counts.by_workflow(states).total()

    @property
    def is_overview(self) -> bool:
        return not (self.state or self.q or self.orders.needs_scan or self.page_request.cursor)

    def page(self) -> Page[int]:
        return self.orders.page(self.page_request)

    def most_urgent_first(self, ids: list[int]) -> list[int]:
        """Puts the selected failures with a deadline after them at the top, and then the orders at risk or late."""
        is_list_of_trouble = set(self.state) <= {OrderState.FAILED, OrderState.SUSPENDED}
        if not is_list_of_trouble or self.page_request.cursor:
            return ids
        who = self.orders.who
        failures = self._selected_among([cost.order for cost in most_urgent(who) if cost.deadline], ids)
        in_danger = self._selected_among(orders_in_danger(who), ids) if self.is_overview else []
        others = [id for id in in_danger if id not in failures]
        return list(dict.fromkeys([*failures[:MOST_URGENT], *others[:MOST_IN_DANGER], *ids]))

    def _selected_among(self, candidates: list[int], found: list[int]) -> list[int]:
        if self.orders.needs_scan:
            return [id for id in candidates if id in found]  # Only the search knows which orders it selects.
        return order_ids_within(self.orders.who, candidates, self.orders.states, self.orders.workflow_ids)

    def ids_for_action(self, states: Collection[str], limit: int) -> Page[int]:
        """Returns up to `limit` of the selected orders that are in one of `states`. `next` is set if more may match."""
        return self.orders.page(PageRequest(limit), states)

    def overview(self, causes: list[Cause]) -> Page[int]:
        """Returns open orders, the most urgent first. Each state gets a share, so that no flood hides the rest."""
        groups = [self._newest_in(state) for state in OPEN_STATES]
        if causes and causes[0].count > FLOOD:
            # That cause has a card of its own, so one order of each other cause comes first.
            groups = [sorted((each.newest.order_id for each in causes[1:]), reverse=True), *groups[1:], groups[0]]
        in_turns = dict.fromkeys(group[place] for place in range(PAGE_SIZE) for group in groups if place < len(group))
        chosen = set(list(in_turns)[:PAGE_SIZE])
        return Page([id for id in dict.fromkeys(id for group in groups for id in group) if id in chosen])

    def _newest_in(self, state: str) -> list[int]:
        """Running orders of a workflow with a backlog come last, or a mass restart would hide every long job."""
        ids = self.orders.newest_ids(state, PAGE_SIZE)
        if state != OrderState.RUNNING or len(ids) <= FLOOD:
            return ids
        quiet = {id for id, size in self.orders.counts.by_workflow([state]).items() if size <= FLOOD}
        return list(dict.fromkeys([*self.orders.newest_ids(state, PAGE_SIZE, quiet), *ids]))
