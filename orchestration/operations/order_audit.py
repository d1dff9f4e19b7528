"""What the audit record says of actions on orders, and of submits."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from orchestration.models import Version
from orchestration.principal import Principal
from orchestration.store import StoredOrder, UnitOfWork
from orchestration.store.audit import Changes, Entry

from . import audit

MOST_VARIABLES = 200


class Submitted(Protocol):
    @property
    def reason(self) -> str: ...

    def as_changes(self) -> Changes: ...


@dataclass(frozen=True)
class OrderAction:
    """Who does what to some orders. Making one refuses an action that lacks a required reason."""

    principal: Principal
    name: str
    reason: str = ""
    options: Mapping[str, object] = field(default_factory=dict)  # Those that are false or empty are not recorded.
    variables: Collection[str] = ()  # It may change these.

    def __post_init__(self) -> None:
        audit.require_reason(self.principal, self.reason)

    @cached_property
    def _given_options(self) -> Changes:
        return {name: (None, value) for name, value in self.options.items() if value}

    def facts_of(self, order: StoredOrder) -> dict[str, Any]:
        """Returns what the action may change, to be compared with what it is afterwards."""
        state = order.state
        facts: dict[str, Any] = {"state": state.shown.value, "step": state.at or None, "priority": state.priority}
        facts["version"] = order.version_id
        return facts | {f"variables.{name}": order.variables.get(name) for name in self.variables}

    def record(self, unit: UnitOfWork, before: Mapping[StoredOrder, Mapping[str, Any]]) -> None:
        """Adds a row for each order to the last statement of the unit of work. `before` has their `facts_of`."""
        moved = {facts["version"] for order, facts in before.items() if facts["version"] != order.version_id}
        ids = moved | {order.version_id for order in before} if moved else ()
        numbers = dict(Version.objects.filter(id__in=ids).values_list("id", "number"))
        for order, old in before.items():
            changes = {name: (old[name], new) for name, new in self.facts_of(order).items()}
            changes["version"] = numbers.get(old["version"]), numbers.get(order.version_id)
            unit.pending.audit(
                self.principal, entry_for(order, self.name, self.reason, {**changes, **self._given_options})
            )


def entry_for(order: StoredOrder, action: str, reason: str, changes: Changes) -> Entry:
    return Entry(action, "order", order.id, order.workflow_id, order.id, reason, changes)


def values_of(variables: Mapping[str, str], old: Mapping[str, str] | None = None) -> Changes:
    changed = [name for name, value in variables.items() if (old or {}).get(name) != value]
    values: dict[str, tuple[object, object]] = {
        f"variables.{name}": ((old or {}).get(name), variables[name]) for name in changed[:MOST_VARIABLES]
    }
    return values | {"more variables": (None, len(changed[MOST_VARIABLES:]) or None)}


def record_submits(unit: UnitOfWork, principal: Principal, made: Mapping[StoredOrder, Submitted]) -> None:
    """A batch is one action, so its orders of one workflow and with one reason share a row."""
    batches = defaultdict(list)
    for order, given in made.items():
        batches[order.workflow_id, given.reason].append(order)
    for (workflow_id, reason), (first, *others) in batches.items():
        if others:
            ids, count = f"{first.id} to {others[-1].id}", {"orders": (None, 1 + len(others))}
            unit.pending.audit(principal, Entry("submit", "orders", ids, workflow_id, None, reason, count))
        else:
            unit.pending.audit(principal, entry_for(first, "submit", reason, made[first].as_changes()))
