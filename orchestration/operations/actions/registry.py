"""Every action, with its legality, role, options and wording. An action that names no `role` needs an operator."""

from typing import Any

from orchestration.principal import Principal
from orchestration.refusals import NotFound

from .declaration import Action, Target
from .on_orders import ON_ORDERS
from .on_others import ON_OTHERS
from .rights import permits

ACTIONS = (*ON_ORDERS, *ON_OTHERS)  # Buttons show in this sequence.


def actions_on(target: Target) -> list[Action]:
    return [action for action in ACTIONS if action.target is target]


def find_action(target: Target, name: str) -> Action:
    for action in actions_on(target):
        if action.name == name:
            return action
    raise NotFound(f"There is no action '{name[:100]}' for a {target.value}.")


def names_that_fit(target: Target, row: Any) -> list[str]:
    """Returns the names of the actions that would be accepted for this order, run or other thing."""
    return [action.name for action in actions_on(target) if not action.objection(row)]


def offered_to(principal: Principal, target: Target, row: Any) -> list[Action]:
    """Returns the actions that would be accepted from this principal."""
    return [action for action in actions_on(target) if permits(principal, action, row) and not action.objection(row)]
