"""The rows of the plan's table, as text that a template only has to place."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2s

from django.utils.html import format_html
from django.utils.safestring import SafeString

from orchestration.engine.states import OrderState
from orchestration.engine.waits import WaitKind
from orchestration.models import Note, Order
from orchestration.queries.notes import newest_notes
from orchestration.queries.order_context import OrderContext
from orchestration.queries.orders import orders_by_id
from orchestration.queries.plan import PlanLine, PlanRow, costs_of
from orchestration.queries.runbooks import runbook_of_failure
from orchestration.queries.upstreams import Upstream
from orchestration.queries.workflows import WorkflowIndex

from ..context import Frame
from ..costs import cost_html
from ..looks import order_look
from ..orders.why import Why, why
from ..params import link, workflow_link
from ..tags import badge, without_long_folder
from . import wording
from .axis import Axis
from .buttons import buttons_of
from .lanes import lane_of_many, lane_of_row
from .wording import DayClock

# A folded row takes the look of the first of these states that any of its starts is in.
FOLDED_LOOKS = (*wording.TROUBLE, "suspended", "running", "waiting", "finished", "planned", "pending", "cancelled")
# These waits only limit how long an order may take. They do not keep it from going on.
LIMITS = (WaitKind.DEADLINE, WaitKind.WAIT_DEADLINE, WaitKind.WAIT_TIMEOUT)


@dataclass(slots=True)
class Row:
    key: str
    badge: SafeString
    workflow: str
    name: str
    link: str
    why: SafeString
    full_why: str
    outlook: SafeString
    lane: SafeString
    buttons: SafeString
    note: Note | None = None
    runbook: str = ""


def key_of(workflow: str) -> str:
    """A workflow's name may hold any character, and an element's id or a header may not."""
    return blake2s(workflow.encode(), digest_size=6).hexdigest()


class RowWriter:
    """Reads the orders of all the rows at once. They are live, while the forecast may be some seconds old."""

    def __init__(self, frame: Frame, at: DayClock, axis: Axis, order_ids: Iterable[int | None]) -> None:
        self.who, self.at, self.axis = frame.who, at, axis
        orders = orders_by_id(self.who, list(set(filter(None, order_ids))))
        self.orders = {order.id: order for order in orders}
        still_open = [order for order in orders if not order.ended_at]
        self.context = OrderContext(orders, WorkflowIndex(self.who), frame.workstations)
        self.notes, self.costs = newest_notes(self.who, self.orders), costs_of(self.who, still_open)

    def of_start(self, row: PlanRow, key: str, name: str = "") -> Row:
        order = self.orders.get(row.order or 0)
        words = self._why(row, order)
        return Row(
            key,
            badge(self._look(row, order)),
            row.workflow,
            name or without_long_folder(row.workflow),
            f"/orders/{order.id}/" if order else workflow_link(row.workflow),
            words.html,
            str(words),
            self._outlook(row),
            lane_of_row(row, self.axis, self.at),
            buttons_of(self.who, row, order, key, self.at.now),
            self.notes.get(row.order or 0),
            runbook_of_failure(order) if order else "",
        )

    def of_many(self, line: PlanLine) -> Row:
        look = next((state for state in FOLDED_LOOKS if line.counts[state]), "skipped")
        counted = wording.about_many(line.counts) or [("finished", "All done")]
        return Row(
            key_of(line.workflow),
            badge(look, f"{line.counts['finished']:,} of {line.total:,}"),
            line.workflow,
            without_long_folder(line.workflow),
            workflow_link(line.workflow),
            SafeString(" · ".join(self._count(line, state, words) for state, words in counted)),
            "",
            self._outlook_of_many(line.row),
            lane_of_many(line, self.axis, self.at),
            self._buttons_of_many(line),
            self.notes.get(line.row.order or 0),
        )

    def _count(self, line: PlanLine, state: str, words: str) -> str:
        if state == "failed":
            monitor = link("/", workflow=line.workflow, order_date=line.row.order_date, state=state)
            return format_html('<a class="bad ink underlined" href="{}">{}</a>', monitor, words)
        return f'<span class="bad ink">{words}</span>' if state in wording.TROUBLE else words

    def _outlook_of_many(self, row: PlanRow) -> SafeString:
        if row.order in self.costs or row.deadline:
            return self._outlook(row)
        if row.state == "planned" and row.planned_start and row.planned_start > self.at.now:
            return format_html('<span class="soft">Next at {}</span>', self.at(row.planned_start))
        return SafeString("")

    def _buttons_of_many(self, line: PlanLine) -> SafeString:
        """Any other button would leave unclear which start it acts on."""
        if not line.row.missed:
            return SafeString("")
        return buttons_of(self.who, line.row, None, key_of(line.workflow), self.at.now)

    def _look(self, row: PlanRow, order: Order | None) -> str:
        look = order_look(order.state, order.outcome) if order else wording.state_of(row)
        if row.disabled and not row.order:
            return "disabled"
        return "held" if row.held and look in ("waiting", "suspended", "pending", "planned") else look

    def _why(self, row: PlanRow, order: Order | None) -> Why:
        if not row.order:
            return wording.about_start(row, self.at)
        if not order:
            return Why("Its order has been purged")
        if order.outcome == "successful" and wording.has_ended(row) and not order.position.message:
            return wording.about_success(row, self.at)
        return self._upstream(row, order) or why(order, self.context)

    def _upstream(self, row: PlanRow, order: Order) -> Why | None:
        """The forecast knows how the awaited orders stand, which saves the three queries that `why` makes for each."""
        waits = [wait for wait in self.context.waits[order.id] if wait.kind not in LIMITS]
        only_for_workflows = all(
            each.kind == WaitKind.WORKFLOW and each.resource and not each.problem for each in waits
        )
        if order.state != OrderState.WAITING or order.position.failed_members or not only_for_workflows:
            return None
        ids, workflows = (
            {Upstream.from_resource(each.resource).workflow_id for each in waits},
            self.context.index.workflows,
        )
        names = {workflows[id].name for id in ids if id in workflows}
        awaited = [each for each in row.waits_for if each.workflow in names]
        return wording.about_awaited(awaited, len(ids)) if awaited else None

    def _outlook(self, row: PlanRow) -> SafeString:
        if cost := self.costs.get(row.order or 0):
            return cost_html(cost, self.at.zone)
        return SafeString(wording.outlook(row, self.at))
