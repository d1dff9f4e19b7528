"""Which orders a URL stands for. The monitor lists them, and a bulk action takes all of them."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property

from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import In, IsNull
from django.http import HttpRequest

from orchestration.db import sql
from orchestration.engine.states import OPEN, OrderState
from orchestration.models import ErrorEntry, Order, Variables
from orchestration.queries.errors import Group, containing
from orchestration.queries.indexes import between, lane_of, unindexed

from .. import paging, params
from ..catalogue import Catalogue
from ..paging import PAGE, Page

URGENCY = [state.value for state in OrderState if state in OPEN]
FLOOD = 10
FEW = 5_000  # so few orders PostgreSQL sooner fetches and sorts than looks for among the others


class Selection:
    def __init__(self, request: HttpRequest) -> None:
        self.state = params.choice(request, "state", [*OrderState, "all"])  # none: the open ones
        self.since = params.choice(request, "since", paging.PERIODS)
        self.folder, self.workflow = params.text(request, "folder"), params.text(request, "workflow")
        self.workstation, self.q = params.text(request, "workstation"), params.text(request, "q")
        self.parent, self.before = params.number(request, "parent"), params.number(request, "before")
        self.catalogue, self.leap = Catalogue(), params.looking_back(request)
        self.workflows = self.catalogue.named(self.workflow, self.folder)
        self.states = {"": URGENCY, "all": [state.value for state in OrderState]}.get(self.state, [self.state])

    @property
    def query(self) -> str:
        return self.link("")

    def link(self, path: str = "/", **changes: object) -> str:
        names = ("state", "folder", "workflow", "workstation", "parent", "since", "q")
        return params.link(path, **{name: getattr(self, name) for name in names} | changes)

    @property
    def narrowed(self) -> bool:
        """Whether it has a filter that the tallies know nothing of."""
        return bool(self.q or self.since or self.workstation or self.parent)

    @cached_property
    def counts(self) -> Counter[str]:
        return self.catalogue.by_state(self.workflows)

    @property
    def total(self) -> int | None:
        return None if self.narrowed else sum(self.counts[state] for state in self.states)

    @property
    def is_overview(self) -> bool:
        return not (self.state or self.narrowed or self.before)

    def page(self, size: int = PAGE, only: Collection[str] | None = None) -> Page:
        """`only` leaves out the states that an action has no use for."""
        states = [state for state in self.states if only is None or state in only]
        found = paging.page_of(self._lane(states, self.workflows), self._text(), size, self.leap)
        if not self.q:
            return found
        # Names have an index, so their orders are found however far back they lie.
        named = {each.id for each in self.catalogue.containing(self.q)}
        lane = self._lane(states, named if self.workflows is None else named & self.workflows)
        return paging.merged(found, paging.page_of(lane, size=size), size)

    def overview(self, causes: list[Group]) -> Page:
        """The open orders, most urgent first. Each state gets its share, so that no flood hides the rest."""
        bands = [self._band(state) for state in URGENCY]
        if causes and causes[0].count > FLOOD:  # it has a card of its own; one order of each other cause comes first
            bands = [sorted((each.newest.order_id for each in causes[1:]), reverse=True), *bands[1:], bands[0]]
        dealt = dict.fromkeys(band[place] for place in range(PAGE) for band in bands if place < len(band))
        chosen = set(list(dealt)[:PAGE])
        return Page([id for id in dict.fromkeys(id for band in bands for id in band) if id in chosen])

    def _band(self, state: str) -> list[int]:
        """Of the running orders, a backlog's come last, or a mass restart would hide every long job."""
        ids = list(self._lane([state], self.workflows).values_list("id", flat=True)[:PAGE])
        if state != OrderState.RUNNING or len(ids) <= FLOOD:
            return ids
        sizes = self.catalogue.by_workflow([state])
        quiet = {id for id, size in sizes.items() if size <= FLOOD and (self.workflows is None or id in self.workflows)}
        return list(dict.fromkeys([*self._lane([state], quiet).values_list("id", flat=True)[:PAGE], *ids]))

    def _lane(self, states: list[str], workflows: set[int] | None) -> QuerySet[Order]:
        """Newest first, and put so that either database takes the right index."""
        orders: QuerySet[Order] = between(Order.objects.order_by("-id"), "submitted_at", paging.start_of(self.since))
        in_states = In(unindexed("state"), states)
        if self.before:
            orders = orders.filter(id__lt=self.before)
        if self.parent or self.workstation:  # few enough to check the other filters one by one
            orders = lane_of(orders, "parent_id", self.parent) if self.parent else orders
            orders = orders.filter(id__in=self._on_workstation) if self.workstation else orders
            return (orders if workflows is None else orders.filter(In(F("workflow_id") + 0, workflows))).filter(
                in_states
            )
        if workflows is not None:
            sizes = {id: n for id, n in self.catalogue.by_workflow(states).items() if id in workflows}
            if len(sizes) == 1 and len(states) == len(OrderState):
                return lane_of(orders, "workflow_id", *sizes)
            if sizes and not sql.POSTGRES:
                # Given two real lists, SQLite takes the index on both columns, and stops early in each part of it.
                return orders.filter(workflow_id__in=[*sizes, 0], state__in=[*states, "#"])
            orders = orders.filter(workflow_id__in=sizes)
            if sum(sizes.values()) <= FEW:
                return orders.filter(state__in=states).order_by((F("id") + 0).desc())
        if len(states) == 1:
            return lane_of(orders, "state", states[0])
        if len(states) == len(OrderState):
            return orders
        return orders.filter(Q() if states == URGENCY else in_states, ended_at=None)

    @cached_property
    def _on_workstation(self) -> list[int]:
        """Orders that run there, or lost a run there."""
        rows = sql.query(
            """SELECT order_id, workstation FROM orchestration_run WHERE state = 'running'
               UNION ALL SELECT * FROM (SELECT order_id, workstation FROM orchestration_run WHERE state = 'lost'
                                        ORDER BY id DESC LIMIT 1000) AS lost"""
        )
        return [id for id, name in rows if name == self.workstation]

    def _text(self) -> Q | None:
        if not self.q:
            return None
        name, equals, value = self.q.partition("=")
        as_stored = sql.to_json({name.strip(): value.strip()})[1:-2] if equals else sql.to_json(self.q)[1:-1]
        found = _has(Variables, as_stored) | Q(state="failed") & _has(ErrorEntry, self.q)
        return found | containing("key", self.q) | Q(id=params.id_in(self.q) or 0)


def _has(model: type[Variables | ErrorEntry], part: str) -> Q:
    """Whether the order has such a row with this text. Given a join or EXISTS, PostgreSQL may read the whole table."""
    rows = model._default_manager.filter(containing("text", part), order_id=OuterRef("id"))
    return Q(IsNull(Subquery(rows.values("order_id")[:1]), False))
