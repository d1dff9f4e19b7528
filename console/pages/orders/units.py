"""Puts needs, and the reason why an order waits for units, into words."""

from collections.abc import Mapping
from typing import NamedTuple

from orchestration.engine.needs import ALL
from orchestration.queries.resources import ResourceUse

from ..times import until

MOST_HOLDERS_NAMED = 3


class Obstacle(NamedTuple):
    words: str
    link: str = ""
    link_text: str = ""


def show_amounts(amounts: Mapping[str, int]) -> str:
    """Returns a text such as `all of core-db and 2 of tape`."""
    return " and ".join(
        name if amount == 1 else f"{'all' if amount == ALL else f'{amount:,}'} of {name}"
        for name, amount in amounts.items()
    )


def obstacle(amounts: Mapping[str, int], resources: Mapping[str, ResourceUse]) -> Obstacle:
    """Says what keeps a waiter from these units."""
    words = f"Waits for {show_amounts(amounts)}"
    wanted = [(resources[name], amount) for name, amount in amounts.items() if name in resources]

    def about(use: ResourceUse) -> str:
        return f"{words}," if len(amounts) == 1 else f"{words}; {use.name} is"

    for use, amount in wanted:
        if use.closed_until:
            return Obstacle(about(use), "/resources/", f"closed; it opens {until(use.closed_until)}")
        if amount != ALL and amount > use.capacity:
            return Obstacle(f"{words}, but", "/resources/", f"the capacity of {use.name} is {use.capacity:,}")
    for use, amount in wanted:
        if use.in_use + use.used_by_others + min(amount, use.capacity) > use.capacity:
            return Obstacle(f"{about(use)} held by", *_holders(use))
    return Obstacle(f"{words},", "/resources/", "behind an earlier waiter")


def _holders(use: ResourceUse) -> tuple[str, str]:
    """Returns a link and its text. Holders that will not give their units back by themselves come first."""
    holders = sorted(use.holders, key=lambda holder: not holder.stuck)
    names = [
        f"{each.workflow} #{each.order}" + (f" ({each.state})" if each.stuck else "")
        for each in holders[:MOST_HOLDERS_NAMED]
    ]
    more = f" and {len(holders) - len(names):,} more" if len(holders) > len(names) else ""
    link = f"/orders/{holders[0].order}/" if len(holders) == 1 else "/resources/"
    return link, ", ".join(names) + more or "other orders"
