"""Chooses the jobs of a stream that are drawn, and has `fast_sugiyama` lay them out from left to right."""

from dataclasses import dataclass
from functools import lru_cache
from heapq import heappop, heappush
from itertools import pairwise

from orchestration.engine.graph import Node

WIDTH, HEIGHT, ACROSS, DOWN = 210, 56, 256, 66
MOST_EDGES = 800
Spot = tuple[int, int]
Link = tuple[int, int]


@dataclass(frozen=True)
class Edge:
    path: str
    condition: bool


@dataclass(frozen=True)
class Graph:
    spots: dict[Node, Spot]
    edges: list[Edge]
    width: int
    height: int
    box_width = WIDTH
    box_height = HEIGHT


def neighbours(member: Node) -> list[Node]:
    return [each for each, _ in (*member.follows, *member.followers)]


@lru_cache(maxsize=64)
def graph_around(stream: Node, focus: Node, most: int) -> Graph:
    """Lays out up to `most` of a stream's jobs. A page asks for this with every refresh, so the result is kept."""
    members = sorted(_nearest(stream, focus, most), key=lambda node: node.number)
    places = {node: place for place, node in enumerate(members)}
    links = {
        (places[leader], places[node]): dependency.is_conditional
        for node in members
        for leader, dependency in node.follows
        if leader in places
    }
    spots, routes = _lay_out(len(members), list(links))
    edges = [Edge(_path(routes[link]), condition) for link, condition in links.items()]
    every_spot = [*spots.values(), *(spot for route in routes.values() for spot in route)]
    width, height = (max(axis) for axis in zip(*every_spot, strict=True))
    return Graph({node: spots[places[node]] for node in members}, edges, width + WIDTH, height + HEIGHT)


def _nearest(stream: Node, focus: Node, most: int) -> set[Node]:
    """Takes the jobs with the fewest dependencies between them and `focus`, and then those written nearest to it."""
    members = stream.arms["jobs"]
    distances, chosen, edges = {focus: 0}, set[Node](), 0
    unconnected = len(members)  # No job that is connected to `focus` is so far from it.
    queue = sorted((distances.get(node, unconnected), abs(node.number - focus.number), node.number) for node in members)
    by_number = {node.number: node for node in members}
    while queue and len(chosen) < most and edges <= MOST_EDGES:
        distance, _, number = heappop(queue)
        if (node := by_number[number]) in chosen:
            continue
        chosen.add(node)
        for each in neighbours(node):
            edges += each in chosen
            if each not in distances:
                distances[each] = distance + 1
                heappush(queue, (distance + 1, abs(each.number - focus.number), each.number))
    return chosen


def _lay_out(count: int, links: list[Link]) -> tuple[dict[int, Spot], dict[Link, list[Spot]]]:
    """Returns the spot of each job, and the spots that each link passes. Jobs are numbered from 0."""
    linked = sorted({job for link in links for job in link})
    spots, routes, top = dict[int, Spot](), dict[Link, list[Spot]](), 0
    if links:
        numbers = {job: number for number, job in enumerate(linked)}
        found, segments = _sugiyama(len(linked), [(numbers[first], numbers[last]) for first, last in links])
        spots = {job: found[number] for job, number in numbers.items()}
        for route in _routes(segments, len(linked)):
            routes[linked[route[0]], linked[route[-1]]] = [found[number] for number in route]
        top = max(y for _, y in found.values()) + DOWN
    # Jobs without any link stand in rows below the others.
    alone = [job for job in range(count) if job not in spots]
    columns = min(4, 1 + len(alone) // 6)
    spots |= {job: (place % columns * ACROSS, top + place // columns * DOWN) for place, job in enumerate(alone)}
    return spots, routes


def _sugiyama(count: int, links: list[Link]) -> tuple[dict[int, Spot], list[Link]]:
    """Returns spots and segments. A link that crosses columns passes waypoints, which are numbered above `count`."""
    from fast_sugiyama import from_edges  # Only a page with a stream needs it.

    # An unseen root joins the parts. For separate parts, the library would give waypoints the numbers of jobs.
    root, followers = count, {last for _, last in links}
    from_root = [(root, job) for job in range(count) if job not in followers]
    ((positions, _, depth, segments),) = from_edges(from_root + links, vertex_spacing=DOWN, ranking_type="up")
    seen = {int(number): spot for number, spot in positions if number != root}
    least = min(x for x, _ in seen.values())
    # The library draws from top to bottom, with the root in a layer of its own.
    spots = {number: ((round((depth - y) / DOWN) - 1) * ACROSS, round(x - least)) for number, (x, y) in seen.items()}
    return spots, [(int(first), int(last)) for first, last in segments or [] if first != root]


def _routes(segments: list[Link], first_waypoint: int) -> list[list[int]]:
    """Joins the segments of each link."""
    following = dict(segments)  # Only one segment leaves a waypoint.
    routes = [[first, last] for first, last in segments if first < first_waypoint]
    for route in routes:
        while route[-1] >= first_waypoint:
            route.append(following[route[-1]])
    return routes


def _path(spots: list[Spot]) -> str:
    bend, middle, parts = (ACROSS - WIDTH) // 2, HEIGHT // 2, list[str]()
    for (x, y), (next_x, next_y) in pairwise(spots):
        if parts and y == next_y and next_x != spots[-1][0]:
            continue  # The next line covers this straight stretch too.
        start = f"{'L' if parts else 'M'}{x + WIDTH} {y + middle}"
        parts.append(
            f"{start}C{next_x - bend} {y + middle} {next_x - bend} {next_y + middle} {next_x} {next_y + middle}"
        )
    return "".join(parts) + "m-6-4 6 4-6 4"
