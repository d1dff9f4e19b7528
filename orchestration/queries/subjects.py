"""The things that actions are done to, as a dialog shows them."""

from collections.abc import Collection
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from django.db.models import F, QuerySet

from orchestration.db import LARGEST_ID
from orchestration.engine.states import OrderState
from orchestration.engine.variables import check_text
from orchestration.models import Order, Workflow
from orchestration.principal import Principal
from orchestration.refusals import NotFound, hint

from .definitions import get_rule, get_workflow, newest_version
from .filters import LONGEST_NAME
from .holds import get_hold
from .indexes import InIds
from .orders import get_order
from .runs import get_run
from .visibility import visible
from .workstations import all_workstations

UNDER_WAY = (OrderState.RUNNING, OrderState.WAITING)


@dataclass(frozen=True, slots=True)
class Subject:
    key: int | str
    name: str  # This is "order 17", "run 412" or the thing's own name.
    state: str
    # It changes whenever the subject changes in a way that could make a person decide differently.
    fingerprint: str
    row: Any  # This is the model instance.
    order_id: int | None = None

    @property
    def heading(self) -> str:
        """Returns the name as it stands at the start of a sentence."""
        return self.name.capitalize() if isinstance(self.key, int) else self.name


def orders(who: Principal, ids: Collection[int]) -> list[Subject]:
    """Returns those that exist, oldest first."""
    found = list(_orders_among(who, ids))
    workflows = Workflow.objects.in_bulk({row.workflow_id for row in found})
    for row in found:
        row.workflow = workflows[row.workflow_id]  # This is several times quicker than prefetching.
    return [_order_subject(row) for row in found]


def order_ids_among(who: Principal, ids: Collection[int]) -> list[int]:
    """Returns the ids of those that exist, oldest first."""
    return list(_orders_among(who, ids).values_list("id", flat=True))


def _orders_among(who: Principal, ids: Collection[int]) -> QuerySet[Order]:
    wanted = [number for number in ids if 0 < number <= LARGEST_ID]
    return visible(who, Order.objects.filter(InIds(F("id"), wanted)).order_by("id"))


def order(who: Principal, number: int) -> Subject:
    return _order_subject(get_order(who, number))


def _order_subject(row: Order) -> Subject:
    return Subject(row.id, f"order {row.id}", row.state, _order_fingerprint(row), row, row.id)


def _order_fingerprint(row: Order) -> str:
    if row.state in UNDER_WAY:
        # Such an order moves from step to step by itself. If each move counted, a quick one could never be cancelled.
        return "moving"
    # The place and the run matter because an order can be resumed and fail again without its `changed_at` moving.
    position = row.position
    facts = row.state, row.changed_at.timestamp(), row.version_id, position.at, position.failure
    return blake2b(repr(facts).encode(), digest_size=5).hexdigest()


def run(who: Principal, number: int) -> Subject:
    row = get_run(who, number)
    # The dialog says whether the job starts at once, which depends on whether its order is suspended.
    suspended = row.order.position.suspended
    state = f"in an order that is {'suspended' if suspended else 'not suspended'}"
    return Subject(row.id, f"run {row.id}", state, str(suspended), row, row.order_id)


def workflow(who: Principal, name: str) -> Subject:
    row = get_workflow(who, name, retired_too=True)
    state = "enabled" if row.enabled else f"disabled ({row.disabled_because})"
    return Subject(name, name, state, state, row)


def rule(who: Principal, name: str) -> Subject:
    row = get_rule(who, name)
    return Subject(name, name, f"at version {row.version.number}", str(row.version_id), row)


def workstation(who: Principal, name: str) -> Subject:
    check_text("The workstation's name", name, LONGEST_NAME)
    known = {each.name: each for each in all_workstations(who)}
    if (row := known.get(name)) is None:
        raise NotFound(f"There is no workstation '{name}'.{hint(name, known)}")
    state = "drained" if row.draining else "not drained"
    return Subject(name, name, state, state, row)


def definition(who: Principal, name: str, kind: str | None) -> Subject:
    row = newest_version(who, name, kind)
    return Subject(name, name, f"at version {row.number}", str(row.id), row)


def hold(who: Principal, number: int) -> Subject:
    row = get_hold(who, number)
    return Subject(row.id, f"hold {row.id}", row.state, row.state, row)
