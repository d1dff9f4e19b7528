"""Shows whether an order's time grows in step with its size, by running each shape at full size and at a tenth."""

from collections.abc import Callable
from datetime import datetime
from statistics import median
from typing import Any

from tests.support.flows import Order
from tests.support.system import System
from tests.support.waiting import until

from .harness import SET_UPS, Harness, report

Definition = dict[str, Any]
ROUNDS = 3


def _with_jobs(size: int, steps: Callable[[list[str]], Any]) -> Definition:
    names = [f"job-{number}" for number in range(size)]
    return {"jobs": dict.fromkeys(names, "true"), "steps": steps(names)}


def chain(size: int) -> Definition:
    return _with_jobs(size, list)


def stream_as_a_chain(size: int) -> Definition:
    return _with_jobs(size, lambda names: {"stream": {name: names[n - 1 : n] for n, name in enumerate(names)}})


def stream_out_and_in(size: int) -> Definition:
    def steps(names: list[str]) -> Any:
        first, *middle, last = names
        return {"stream": {first: [], **dict.fromkeys(middle, first), last: middle}}

    return _with_jobs(size, steps)


def for_each(size: int, **keys: int) -> Definition:
    step = {"for_each": "item", "in": "items", "steps": "work", **keys}
    return {"variables": {"items": "\n".join(map(str, range(size)))}, "jobs": {"work": "true"}, "steps": step}


def for_each_four_at_once(size: int) -> Definition:
    return for_each(size, max_parallel=4)


SHAPES: dict[Callable[[int], Definition], int] = {
    chain: 2000,
    stream_as_a_chain: 2000,
    stream_out_and_in: 2000,
    for_each: 10_000,
    for_each_four_at_once: 10_000,
}


def seconds_of(system: System, workflow: str) -> float:
    """Returns the time from submission to the end, by the order's own history."""
    order = Order(system, system.api("/orders", {"workflow": workflow})["id"])

    def has_ended() -> bool:
        return not any(
            count for state, count in system.api(f"/orders/counts?workflow={workflow}").items() if state != "finished"
        )

    until(has_ended, workflow, seconds=600, every=0.25)
    first, *_, last = (datetime.fromisoformat(each["at"]) for each in system.items(f"/orders/{order.id}/events"))
    return (last - first).total_seconds()


def measure(system: System, set_up: str) -> None:
    for shape, size in SHAPES.items():
        names = [f"{shape.__name__}-{each}" for each in (size // 10, size)]
        system.apply(*({"workflow": name, **shape(each)} for name, each in zip(names, (size // 10, size), strict=True)))
        rounds = [[seconds_of(system, name) for name in names] for _ in range(ROUNDS)]
        small, large = map(median, zip(*rounds, strict=True))
        what = f"{shape.__name__.replace('_', ' ')} of {size:,}"
        report(f"{set_up}: {what}", large, "s", f"{large / small:.1f} times a tenth's {small:.2f}")


def main(harness: Harness) -> None:
    for set_up in SET_UPS:
        with harness.system(set_up) as system:
            measure(system, set_up)
