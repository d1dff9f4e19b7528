"""Template tags that show the buttons of those actions that would be accepted."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from orchestration.operations.actions import Action, Target, actions_on, find_action, is_open_to, offered_to, permits
from orchestration.principal import Principal, Right

from .action_addresses import path_of, url_of
from .tags import icon

register = template.Library()


@register.filter
def operates(user: Any, workflow: str | int) -> bool:
    """Takes a workflow's name or id, as in {% if user|operates:order.workflow_id %}."""
    return bool(user.principal.may(Right.OPERATE, workflow))


@register.simple_tag(takes_context=True)
def action_buttons(
    context: template.Context,
    target: str,
    row: Any,
    place: str = "heading",
    fits: bool = False,
    but: str = "",
    **query: object,
) -> SafeString:
    """Shows a button for each action on `row`, as in {% action_buttons "order" order %}.

    `place` is "heading", "card" or "table", and decides the buttons' size and emphasis.
    A page that already knows that the actions fit passes `fits=True`, which saves asking again. `but` names the
    actions that the page shows by itself.
    """
    principal, kind = context["user"].principal, Target(target)
    allowed = [action for action in actions_on(kind) if permits(principal, action, row)]
    actions = [action for action in allowed if action.name not in but.split() and (fits or not action.objection(row))]
    return SafeString("".join(_button(action, row, f"{action.title}…", place, query) for action in actions))


@register.simple_tag(takes_context=True)
def action_button(context: template.Context, target: str, name: str, row: Any, label: str) -> str:
    """Shows one action's button with a label of the page's own, if the action would be accepted."""
    action = find_action(Target(target), name)
    offered = permits(context["user"].principal, action, row) and not action.objection(row)
    return _button(action, row, label, "heading", {}) if offered else ""


def _button(action: Action, row: Any, label: str, place: str, query: dict[str, object]) -> SafeString:
    key = row.id if action.target.has_ids else row.name
    looks = {"small": place == "card", "primary": action.primary and place == "heading", "danger": action.dangerous}
    # The id keeps a refresh from turning a focused button into another action's.
    return format_html(
        '<button type="button" id="{}" class="{}" hx-get="{}" hx-target="#dialog">{}</button>',
        f"{action.name}-{action.target.noun}-{row.id}-in-{place}",
        " ".join(name for name, applies in looks.items() if applies),
        url_of(action, key, **query),
        label,
    )


@register.simple_tag(takes_context=True)
def bulk_buttons(context: template.Context, states: Collection[str], query: str) -> SafeString:
    """Shows the buttons for the ticked orders of a list that holds orders in these states."""
    button = '<button type="button" hx-get="{}{}">{}…</button>'
    actions = bulk_actions(context["user"].principal, states)
    return SafeString("".join(format_html(button, path_of(action), query, action.title) for action in actions))


def bulk_actions(principal: Principal, states: Collection[str]) -> list[Action]:
    allowed = (action for action in actions_on(Target.ORDER) if action.bulk and is_open_to(principal, action))
    return [action for action in allowed if not action.states or set(action.states).intersection(states)]


def row_buttons(principal: Principal, order: Any) -> SafeString:
    """Returns the buttons in an order's row. They hold no id, because the row's `hx-vals` supplies it."""
    return _row_buttons(tuple(action.name for action in offered_to(principal, Target.ORDER, order)))


@lru_cache
def _row_buttons(offered: tuple[str, ...]) -> SafeString:
    actions = [action for action in actions_on(Target.ORDER) if action.in_rows]
    buttons = [
        format_html('<button type="button" hx-get="{}">{}</button>', path_of(action), action.title)
        for action in actions
        if action.name in offered and not action.icon
    ]
    with_icons = [action for action in actions if action.icon]
    if any(action.name in offered for action in with_icons):
        # A blank stands in for an icon that is not offered, so that the icons of all rows line up.
        blank = SafeString('<span class="blank"></span>')
        buttons += [_icon_button(action) if action.name in offered else blank for action in with_icons]
    return SafeString("".join(buttons))


def _icon_button(action: Action) -> SafeString:
    button = '<button type="button" class="quiet" hx-get="{0}" title="{1}" aria-label="{1}">{2}</button>'
    return format_html(button, path_of(action), action.title, icon(action.icon))
