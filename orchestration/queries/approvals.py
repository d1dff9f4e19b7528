"""The questions that wait for an answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b

from django.db.models import Count, Min, QuerySet

from orchestration import engine
from orchestration.engine.approvals import audience_of, open_questions, text_of
from orchestration.engine.questions import AGAIN, Question
from orchestration.engine.waits import WaitKind
from orchestration.hidden_text import all_masked
from orchestration.models import Order, Variables, Wait
from orchestration.principal import Principal

from .approvers import why_not
from .orders import orders_by_id
from .other_orders import reason_seen_by, submitters_seen_by
from .paging import Page, PageRequest, page_of_oldest_ids
from .visibility import visible


@dataclass(frozen=True)
class OpenApproval:
    order: Order
    key: str  # This is the key of its wait.
    question: Question
    text: str
    variables: Mapping[str, str]  # These are all of the order's, with any secret masked.
    submitters: list[str]
    submitted_because: str
    times_out_at: datetime | None
    objection: str  # This says why the principal who asked may not approve it, and is empty if they may.

    @property
    def again_because(self) -> str:
        approvals = self.order.position.approvals
        return approvals.again_because if approvals and self.key == AGAIN else ""

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.order.version_id, self.order.position, self.variables)


def fingerprint_of(version_id: int, state: engine.State, variables: Mapping[str, str]) -> str:
    """Stands for all that an approver is shown. Secrets are masked first, so that it gives away none of them."""
    asked = (state.approvals.asked, state.approvals.times_asked) if state.approvals else None
    facts = version_id, asked, sorted(all_masked(variables).items())
    return blake2b(repr(facts).encode(), digest_size=16).hexdigest()


def _waits() -> QuerySet[Wait]:
    return Wait.objects.filter(kind=WaitKind.APPROVAL.value)


def open_approvals(who: Principal, orders: Sequence[Order]) -> list[OpenApproval]:
    """`orders` must come from a query that was made for `who`. Orders that wait for no approval cost no query."""
    asking = {order.id: order for order in orders if order.position.approvals and order.position.approvals.asked}
    if not asking:
        return []
    stored = Variables.objects.select_related("shared").in_bulk(list(asking))
    due = {(wait.order_id, wait.step): wait.due_at for wait in Wait.objects.filter(order_id__in=asking)}
    found = []
    for order in (asking[number] for number in asking if number in stored):
        variables = all_masked(stored[order.id].values)
        in_engine = engine.Order(order.graph, order.position, order.order_date.isoformat(), variables)
        origin = submitters_seen_by(who, order), reason_seen_by(who, order)
        for key, question in open_questions(order.graph, order.position).items():
            text, objection = text_of(question, in_engine), why_not(who, order, question)
            times_out_at = due.get((order.id, key))
            found.append(OpenApproval(order, key, question, text, variables, *origin, times_out_at, objection))
    return found


def list_approvals(
    who: Principal, request: PageRequest, orders: Sequence[int] = (), mine: bool = False
) -> Page[OpenApproval]:
    """Lists them by order, oldest first. With `mine`, only those that `who` may approve."""
    waits = _waits().filter(order_id__in=orders) if orders else _waits()
    return _page(who, waits.filter(resource__in=_audiences_of(who)) if mine else waits, request, mine)


def waiting_for(who: Principal, most: int) -> tuple[list[OpenApproval], int]:
    """Returns the oldest questions that `who` may approve, and how many there are. With none, it takes one query."""
    if not (audiences := _audiences_of(who)):
        return [], 0
    page = _page(who, _waits().filter(resource__in=audiences), PageRequest(most), mine=True)
    return page.items[:most], sum(audiences.values())


def _page(who: Principal, waits: QuerySet[Wait], request: PageRequest, mine: bool) -> Page[OpenApproval]:
    page = page_of_oldest_ids(
        visible(who, Order.objects.filter(id__in=waits.values("order_id"))).order_by("id"), request
    )
    found = open_approvals(who, orders_by_id(who, page.items))
    return page.with_items([each for each in found if not (mine and each.objection)])


def _audiences_of(who: Principal) -> dict[str, int]:
    """Counts the waits that `who` may approve, by their `resource`.

    Waits with the same resource have the same workflow, approvers and submitters, so the oldest stands for all.
    """
    groups = list(_waits().values_list("resource").annotate(Min("order_id"), Count("order_id")))
    oldest = {order.id: order for order in orders_by_id(who, [first for _, first, _ in groups])}
    return {name: count for name, first, count in groups if first in oldest and _may_approve(who, oldest[first], name)}


def _may_approve(who: Principal, order: Order, resource: str) -> bool:
    questions = open_questions(order.graph, order.position).values()
    return any(
        resource.endswith(audience_of(question, order.position)) and not why_not(who, order, question)
        for question in questions
    )
