"""Lays a stream out from left to right: each job one column past the last that it follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import Generic, TypeVar

from orchestration.engine.graph import Node
from orchestration.language import Dependency

T = TypeVar("T")
# A slot holds a job, or the room that its edges need in a column that they cross.
Slot = Node | tuple[Node, int]
WIDTH, HEIGHT, ACROSS, DOWN = 210, 56, 256, 66


@dataclass
class Edge:
    path: str
    condition: bool


@dataclass
class Graph(Generic[T]):
    places: list[tuple[T, int, int]]
    edges: list[Edge]
    width: int
    height: int
    box_width = WIDTH
    box_height = HEIGHT


def lay_out(members: Mapping[Node, T]) -> Graph[T]:
    columns: dict[Node, int] = {}
    for node in TopologicalSorter({node: [each for each, _ in node.follows] for node in members}).static_order():
        columns[node] = max((columns[each] + 1 for each, _ in node.follows), default=0)
    routes: list[tuple[list[Slot], Dependency]] = [
        ([first, *((first, column) for column in range(columns[first] + 1, columns[node])), node], dependency)
        for node in members
        for first, dependency in node.follows
    ]
    spots = _spots({node: columns[node] for node in members}, [route for route, _ in routes])
    edges = [Edge(_path([spots[slot] for slot in route]), bool(dependency.states)) for route, dependency in routes]
    width, height = (max(axis) for axis in zip(*spots.values(), strict=True))
    return Graph([(item, *spots[node]) for node, item in members.items()], edges, width + WIDTH, height + HEIGHT)


def _spots(columns: dict[Node, int], routes: list[list[Slot]]) -> dict[Slot, tuple[int, int]]:
    """Each slot goes as near as it can to the middle of those that lead to it, which spares most crossings."""
    sources: dict[Slot, list[Slot]] = {node: [] for node in columns}
    for route in routes:
        for before, slot in pairwise(route):
            sources.setdefault(slot, []).append(before)
    spots: dict[Slot, tuple[int, int]] = {}
    for column in range(max(columns.values()) + 1):
        slots = [slot for slot in sources if (slot[1] if isinstance(slot, tuple) else columns[slot]) == column]
        slots.sort(key=lambda slot: fmean([spots[each][1] for each in sources[slot]] or [0]))
        spots |= {slot: (column * ACROSS, row * DOWN) for row, slot in enumerate(slots)}
    return spots


def _path(spots: list[tuple[int, int]]) -> str:
    bend, middle, parts = (ACROSS - WIDTH) // 2, HEIGHT // 2, list[str]()
    for (x, y), (next_x, next_y) in pairwise(spots):
        start = f"{'L' if parts else 'M'}{x + WIDTH} {y + middle}"
        parts.append(
            f"{start}C{next_x - bend} {y + middle} {next_x - bend} {next_y + middle} {next_x} {next_y + middle}"
        )
    return "".join(parts) + "m-6-4 6 4-6 4"
