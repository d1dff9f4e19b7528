"""The parts that an action is declared with."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from orchestration.engine.states import objection
from orchestration.principal import Principal, Role

Key = int | str  # Orders, runs and holds are known by their ids, and everything else by its name.


class Target(Enum):
    """The kind of thing that an action is done to."""

    ORDER = "order"
    FAILED_ORDER = "failed order"  # This is an order as the error list shows it.
    RUN = "run"
    WORKFLOW = "workflow"
    RULE = "rule"
    WORKSTATION = "workstation"
    DEFINITION = "definition"
    HOLD = "hold"

    @property
    def noun(self) -> str:
        return "order" if self is Target.FAILED_ORDER else self.value

    @property
    def name_key(self) -> str:
        """The key of an API call's body that names the thing, if it has no id."""
        return "name" if self is Target.DEFINITION else self.noun

    @property
    def has_ids(self) -> bool:
        return self in (Target.ORDER, Target.FAILED_ORDER, Target.RUN, Target.HOLD)


class OptionType(Enum):
    FLAG = auto()
    TEXT = auto()
    NUMBER = auto()
    CHOICE = auto()
    STEP = auto()  # The label of a step in the order's workflow.
    ORDERS = auto()  # The ids of other orders.
    VARIABLES = auto()  # New values for some of the order's variables.


@dataclass(frozen=True)
class Option:
    """A field in the dialog, a key in the API call's body, and an option of the command."""

    name: str  # The operation takes a keyword argument with this name.
    type: OptionType
    help: str
    label: str = ""  # The dialog shows this beside the field. With no label, it has no field for the option.
    default: Any = None
    required: bool = False
    choices: tuple[str, ...] = ()


def no_objection(row: Any) -> str:
    return ""


@dataclass(frozen=True, kw_only=True)
class Action:
    name: str
    target: Target
    # The function that does the work, as "module:function" within `orchestration.operations`. It is called with the
    # key, the principal and the options, and returns the id of the order that it made, if it made one.
    operation: str
    # A bulk action's operation takes a list of order ids in place of one key, passes that list to `orders.act`, and
    # returns the receipt.
    bulk: bool = False
    role: Role = Role.OPERATOR  # For its own workflows, a team can give the same right; see `rights`.
    # It takes a principal who has that role and the model instance, and says why they may not do it all the same.
    forbids: Callable[[Principal, Any], str] | None = None
    options: tuple[Option, ...] = ()

    states: Collection[str] = ()  # These are the states that an order must be in. If there are none, any will do.
    check: Callable[[Any], str] = no_objection  # It takes the model instance, and says why the action does not fit.
    # An objection to an idempotent action only means that it has been done already. A dialog says so, but the API and
    # the command succeed, so that scripts can be run twice.
    idempotent: bool = False

    summary: str  # This is one line for the list of commands and the API reference.
    explanation: str  # The dialog, the command's help and the API reference all say this.
    done: str  # This reports success, with {} in place of "order 17", "3 orders" or a name.
    examples: tuple[str, ...] = ()  # These are shown in the command's help.

    label: str = ""  # This is the text of the button, if the name will not do.
    in_rows: bool = False  # The button is also shown in the rows of the monitor.
    icon: str = ""  # In a row, this symbol stands for the label.
    primary: bool = False
    dangerous: bool = False

    @property
    def title(self) -> str:
        return self.label or self.name.capitalize()

    def objection(self, row: Any) -> str:
        """Says why the action does not fit this order, run or other thing. Returns "" if it fits."""
        if self.states and (wrong_state := objection(self.name, row.state, self.states)):
            return wrong_state
        return self.check(row)


REASON = Option("reason", OptionType.TEXT, "Why; it goes into the history.", "Reason", default="")
