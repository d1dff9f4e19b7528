"""A stream: each member starts when its dependencies are met.

A member counts its met and false dependencies, so a result costs one visit to each direct follower.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from heapq import heappop, heappush

from orchestration.language import Dependency

from . import jobs, restarts
from .effects import Suppress
from .move import Move
from .plan import Node
from .state import Failure, Order, Stage, Stand, Track
from .states import Phase, RunState

BUSY = (Stage.PARKED, Stage.RUN, Stage.DELAY)
Standing = tuple[Stage, RunState | None]  # all that its followers need to know of a member
Agenda = list[tuple[int, int, Node]]  # a heap of members to judge, so that each comes after all that it follows


def enter(move: Move, stream: Node) -> None:
    _clear(move, stream)
    _judge_all(move, stream)


def resume(move: Move, stream: Node) -> None:
    """Runs the members that failed again."""
    for node, track in move.order.members(stream):
        if track.stage is Stage.FAILED:
            jobs.begin(move, node, track)
    _judge_all(move, stream)


def resume_at(move: Move, member: Node, inside: bool) -> None:
    """Runs one member and all that follow it.

    Those that it follows count as succeeded if they are not done; coming from outside the stream, all others do.
    """
    assert member.stream
    if not inside:
        _clear(move, member.stream)
    later, earlier = _reach(member, lambda node: node.followers), _reach(member, lambda node: node.follows)
    for node, track in move.order.members(member.stream):
        if node in later:
            jobs.clear(move, node, track)
        elif (node in earlier or not inside) and track.stage not in (Stage.DONE, Stage.SUPPR):
            jobs.pass_over(move, node, track)
    jobs.launch(move, member, move.order.track(member))
    resume(move, member.stream)


def call_off(move: Move, stream: Node) -> None:
    for node, track in move.order.members(stream):
        if track.stage in BUSY:
            jobs.clear(move, node, track)


def carry_over(order: Order, old: Node, new: Node) -> None:
    """Gives the members of a new version what the same jobs have reached."""
    reached = {node.job: copy(track) for node, track in order.members(old)}
    for node, _ in order.members(new):
        order.known_parts[node.key] = reached.get(node.job) or Track()


@contextmanager
def changing(move: Move, member: Node, track: Track) -> Iterator[None]:
    """Passes whatever the body does to a member on to its followers."""
    before, agenda = _standing(track), [_entry(member)]
    yield
    _pass_on(move, member, before, _standing(track), agenda)
    _work_off(move, agenda)


def failures(order: Order, stream: Node) -> list[Failure]:
    return [track.failure for _, track in order.members(stream) if track.stage is Stage.FAILED and track.failure]


def _clear(move: Move, stream: Node) -> None:
    restarts.stream_entered(move.order, stream)
    for node, track in move.order.members(stream):
        jobs.clear(move, node, track)


def _reach(member: Node, links: Callable[[Node], Iterable[tuple[Node, Dependency]]]) -> set[Node]:
    reached, todo = {member}, [member]
    while todo:
        found = [node for node, _ in links(todo.pop()) if node not in reached]
        reached.update(found)
        todo += found
    return reached


def _entry(member: Node) -> tuple[int, int, Node]:
    return member.depth, member.number, member


def _standing(track: Track) -> Standing:
    lost = track.stage is Stage.FAILED and track.loss  # it may be its recovery job that was lost
    return track.stage, RunState.LOST if lost else track.result


def _verdict(move: Move, member: Node, standing: Standing, dependency: Dependency) -> bool | None:
    """Whether a dependency on `member` is met or false; None while it is open."""
    stage, result = standing
    if stage is Stage.IDLE or stage in BUSY or standing == (Stage.FAILED, RunState.LOST):
        return None
    if dependency.states is not None:
        return result in dependency.states
    if stage is Stage.SUPPR:
        return jobs.job_of(move, member).recovery.on_failure == "continue"
    return True if stage is Stage.DONE else None


def _judge_all(move: Move, stream: Node) -> None:
    state, tracks = move.state, dict(move.order.members(stream))
    state.at, state.stand = stream.key, Stand.INSIDE
    state.busy = sum(track.stage in BUSY for track in tracks.values())
    state.broken = sum(track.stage is Stage.FAILED for track in tracks.values())
    for node, track in tracks.items():
        verdicts = [_verdict(move, leader, _standing(tracks[leader]), need) for leader, need in node.follows]
        track.met, track.false = verdicts.count(True), verdicts.count(False)
    _work_off(move, sorted(map(_entry, tracks)))


def _work_off(move: Move, agenda: Agenda) -> None:
    """Judges the members on the agenda. When nothing more can run, the stream is over."""
    if move.state.cancelled:
        return
    while agenda:
        *_, member = heappop(agenda)
        track = move.order.track(member)
        before = _standing(track)
        _judge(move, member, track)
        _pass_on(move, member, before, _standing(track), agenda)
    if move.state.busy:
        return
    if move.state.broken:
        move.fail(min(failures(move.order, move.node), key=lambda failure: failure.phase is not Phase.MACHINE))
    else:
        move.go_to(move.node.after)


def _pass_on(move: Move, member: Node, before: Standing, after: Standing, agenda: Agenda) -> None:
    if before == after:
        return
    move.state.busy += (after[0] in BUSY) - (before[0] in BUSY)
    move.state.broken += (after[0] is Stage.FAILED) - (before[0] is Stage.FAILED)
    changed = [
        (follower, was, now)
        for follower, need in member.followers
        if (was := _verdict(move, member, before, need)) is not (now := _verdict(move, member, after, need))
    ]
    tracks = move.order.parts([follower.key for follower, _, _ in changed])
    for (follower, was, now), track in zip(changed, tracks, strict=True):
        track.met += (now is True) - (was is True)
        track.false += (now is False) - (was is False)
        heappush(agenda, _entry(follower))


def _judge(move: Move, member: Node, track: Track) -> None:
    met = track.met == len(member.follows)
    if track.stage is Stage.PARKED and track.tentative and not met:
        jobs.clear(move, member, track)
    if track.stage not in (Stage.IDLE, Stage.SUPPR):
        return
    if met:
        jobs.begin(move, member, track)
        track.tentative = True
    elif not track.false:
        track.stage, track.result = Stage.IDLE, None
    elif track.stage is Stage.IDLE:
        track.stage, track.result = Stage.SUPPR, RunState.SUPPR
        move.emit(Suppress(member.key, member.job))
