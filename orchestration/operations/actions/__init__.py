"""What people do to orders, runs, workflows, rules and workstations.

`on_orders` and `on_others` declare the actions, `registry` finds them, and `perform` carries one out. The buttons,
dialogs, API calls and commands are all made from the registry. Only `perform` imports Django, so that
`orchmon --help` starts at once.
"""

from .declaration import Action, Key, Option, OptionType, Target
from .registry import ACTIONS, actions_on, find_action, names_that_fit, offered_to
from .rights import is_open_to, least_for, permits

__all__ = [
    "ACTIONS",
    "Action",
    "Key",
    "Option",
    "OptionType",
    "Target",
    "actions_on",
    "find_action",
    "is_open_to",
    "least_for",
    "names_that_fit",
    "offered_to",
    "permits",
]
