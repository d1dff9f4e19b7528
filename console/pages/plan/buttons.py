"""The buttons in a row of the plan."""

from datetime import datetime
from html import escape

from django.utils.safestring import SafeString

from orchestration.models import Order
from orchestration.operations.actions import Target, offered_to
from orchestration.principal import Principal, Right
from orchestration.queries.plan import PlanRow

from ..action_addresses import url_of
from ..params import link
from ..tags import icon

# Of these actions, a row offers the first that fits its order. The order's page has the others.
ORDER_ACTIONS = ("resume", "approve", "release")


def buttons_of(who: Principal, row: PlanRow, order: Order | None, key: str, now: datetime) -> SafeString:
    """`key` goes into each button's id, which keeps a refresh from turning a focused button into another one."""
    if not who.may(Right.OPERATE, row.workflow):
        return SafeString("")
    if order:
        return SafeString(
            main_button(who, order, key) + _button(key, "Add a note", f"/orders/{order.id}/notes/", "note")
        )
    if row.missed:
        dates = dict.fromkeys(("from", "until"), row.order_date)
        return SafeString(_button(key, "Backfill", link("/backfills/new/", workflow=row.workflow, **dates)))
    if row.order or row.disabled or not row.planned_start or row.planned_start <= now:
        return SafeString("")
    start = link("", workflow=row.workflow, planned_start=row.planned_start.isoformat())
    if row.state == "skipped":
        return SafeString(_button(key, "Undo skip", f"/plan/unskip/{start}"))
    return SafeString(
        _button(key, "Skip", f"/plan/skip/{start}")
        + _button(key, "Hold", f"/plan/hold/{start}", "pause")
        + _button(key, "Start now", f"/plan/start/{start}", "play")
    )


def main_button(who: Principal, order: Order, key: str) -> SafeString:
    offered = {action.name: action for action in offered_to(who, Target.ORDER, order)}
    action = next((offered[name] for name in ORDER_ACTIONS if name in offered), None)
    return SafeString(_button(key, action.title, url_of(action, order.id)) if action else "")


def _button(key: str, label: str, url: str, symbol: str = "") -> str:
    common = f'type="button" id="{label.lower().replace(" ", "-")}-{key}" hx-get="{escape(url)}"'
    if symbol:
        return f'<button {common} class="quiet" title="{label}" aria-label="{label}">{icon(symbol)}</button>'
    return f'<button {common} class="small">{label}</button>'
