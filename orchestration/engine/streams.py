"""A stream: each member starts when its dependencies are met.

A member counts its met and false dependencies, so a result costs one visit to each direct follower.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from orchestration.language import Dependency

from . import jobs
from .effects import Suppress
from .move import Move
from .plan import Node
from .state import Failure, Order, Stage, Stand, Track
from .states import Phase, RunState

BUSY = (Stage.PARKED, Stage.RUN, Stage.DELAY)
Standing = tuple[Stage, RunState | None]
Shift = tuple[Node, Standing, Standing]


def enter(move: Move, stream: Node) -> None:
    for node, track in move.order.members(stream):
        jobs.clear(move, node, track)
    _judge_all(move, stream)


def resume(move: Move, stream: Node, fresh: bool) -> None:
    """Runs the members that failed again."""
    for node, track in move.order.members(stream):
        if fresh:
            track.memory = None
        if track.stage is Stage.FAILED:
            jobs.begin(move, node, track)
    _judge_all(move, stream)


def resume_at(move: Move, member: Node, inside: bool, fresh: bool) -> None:
    """Runs one member and all that follow it. Coming from outside the stream, the others count as succeeded."""
    assert member.stream
    again, todo = {member}, [member]
    while todo:
        found = [follower for follower, _ in todo.pop().followers if follower not in again]
        again.update(found)
        todo += found
    for node, track in move.order.members(member.stream):
        if node in again or not inside:
            jobs.clear(move, node, track)
        if node not in again and not inside:
            track.stage, track.result = Stage.DONE, RunState.SUCC
        if fresh:
            track.memory = None
    jobs.launch(move, member, move.order.track(member))
    resume(move, member.stream, fresh)


@contextmanager
def changing(move: Move, member: Node, track: Track) -> Iterator[None]:
    """Passes whatever the body does to a member on to its followers."""
    before = _standing(track)
    yield
    _spread(move, deque([(member, before, _standing(track))]))


def failures(order: Order, stream: Node) -> list[Failure]:
    return [track.failure for _, track in order.members(stream) if track.stage is Stage.FAILED and track.failure]


def _standing(track: Track) -> Standing:
    return track.stage, track.result


def _verdict(move: Move, member: Node, standing: Standing, dependency: Dependency) -> bool | None:
    """Whether a dependency on `member` is met or false; None while it is open."""
    stage, result = standing
    if stage is Stage.IDLE or stage in BUSY or (stage is Stage.FAILED and result is RunState.LOST):
        return None
    if dependency.states is not None:
        return result in dependency.states
    if stage is Stage.SUPPR:
        return jobs.job_of(move, member).recovery.on_failure == "continue"
    return True if stage is Stage.DONE else None


def _judge_all(move: Move, stream: Node) -> None:
    state, members = move.state, move.order.members(stream)
    tracks = dict(members)
    state.at, state.stand = stream.key, Stand.INSIDE
    state.busy = sum(track.stage in BUSY for track in tracks.values())
    state.broken = sum(track.stage is Stage.FAILED for track in tracks.values())
    for node, track in members:
        verdicts = [_verdict(move, leader, _standing(tracks[leader]), need) for leader, need in node.follows]
        track.met, track.false = verdicts.count(True), verdicts.count(False)
    shifts: deque[Shift] = deque()
    # Suppressions are taken back before anything starts, or a job could start on one that no longer holds.
    for stage in (Stage.SUPPR, Stage.IDLE):
        for node, track in members:
            if track.stage is stage:
                _judge(move, node, track, shifts)
                _pass_on(move, shifts)
    _spread(move, shifts)


def _spread(move: Move, shifts: deque[Shift]) -> None:
    _pass_on(move, shifts)
    if move.state.busy or move.state.cancelled:
        return
    if move.state.broken:
        move.fail(min(failures(move.order, move.node), key=lambda failure: failure.phase is not Phase.MACHINE))
    else:
        move.go_to(move.node.after)


def _pass_on(move: Move, shifts: deque[Shift]) -> None:
    while shifts:
        member, before, after = shifts.popleft()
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
            _judge(move, follower, track, shifts)


def _judge(move: Move, member: Node, track: Track, shifts: deque[Shift]) -> None:
    if track.stage not in (Stage.IDLE, Stage.SUPPR) or move.state.cancelled:
        return
    before = _standing(track)
    if track.false:
        if track.stage is Stage.IDLE:
            track.stage, track.result = Stage.SUPPR, RunState.SUPPR
            move.emit(Suppress(member.key, member.job))
    elif track.met == len(member.follows):
        jobs.begin(move, member, track)
    else:
        track.stage, track.result = Stage.IDLE, None
    if _standing(track) != before:
        shifts.append((member, before, _standing(track)))
