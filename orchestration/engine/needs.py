"""What an order needs, asks for and holds of resources. All of it is stored as JSON."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

ALL = 1_000_000_000  # This is more than any capacity, so that `all` stays exclusive when the capacity is raised.
WHOLE_ORDER = ""

Amounts = dict[str, int]  # by the resource's name


def amounts_of(needs: Mapping[str, int | str]) -> Amounts:
    return {name: amount if isinstance(amount, int) else ALL for name, amount in sorted(needs.items())}


class Need(Struct, omit_defaults=True, frozen=True):
    """What a block or a whole workflow needs."""

    step: str  # This is the block's key, or WHOLE_ORDER.
    amounts: Amounts
    keep_on_failure: bool = False


class UnitsRequest(Struct, frozen=True):
    amounts: Amounts
    # The order holds other units, or an ancestor does. If it had to let older waiters go first, both could deadlock.
    passes: bool


class Units(Struct, omit_defaults=True):
    """Only an order that has to do with resources has this in its state."""

    held: list[Need] = []  # These are the workflow's and the blocks', outermost first.
    asked: Need | None = None  # It waits for this one, which is the next further in.
    jobs: dict[str, Amounts] = {}  # The job steps with these keys hold units of their own.
    waiting_jobs: int = 0
    lost_runs: dict[str, int] = {}  # These steps' lost runs may still be alive.
    # It holds on to units while it waits for a person or another workflow, so nobody can count on getting them soon.
    stalled: bool = False

    from_parent: tuple[str, ...] = ()  # It runs inside blocks whose units of these resources its ancestors hold.
    resting: bool = False  # It has stopped because its own children have, although it is shown as waiting.
    left_parents: bool = False  # It has stopped since, so the ancestor may have given them up.

    @property
    def inside_block(self) -> bool:
        return bool(self.held or (self.from_parent and not self.left_parents))

    @property
    def names_in_blocks(self) -> set[str]:
        return {*self.from_parent, *(name for need in self.held for name in need.amounts)}

    def holdings(self) -> dict[str, tuple[int, int]]:
        """Returns how many units it holds of each resource, and how many of those will not come back by themselves."""
        total, stuck = Counter[str](), Counter[str]()
        parts = [(need.amounts, self.stalled) for need in self.held]
        for amounts, is_stuck in parts + [(amounts, step in self.lost_runs) for step, amounts in self.jobs.items()]:
            total.update(amounts)
            if is_stuck:
                stuck.update(amounts)
        return {name: (amount, stuck[name]) for name, amount in total.items()}
