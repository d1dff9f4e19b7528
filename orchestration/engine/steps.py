"""Takes an order from step to step until it has something to wait for."""

from collections.abc import Iterator
from contextlib import contextmanager

from orchestration.language import (
    ExpressionError,
    Fail,
    Finish,
    ForEach,
    Fork,
    If,
    JobStep,
    Retry,
    Stream,
    Try,
    evaluate,
)

from . import forks, jobs, streams
from .effects import Raise, RunContext
from .move import Move, values_for
from .plan import END, Node
from .state import Failure, Stage, Stand, Track
from .states import Outcome, Phase


def advance(move: Move) -> None:
    state = move.state
    if state.parked and move.ask_to_start():
        _unpark(move)
    while state.stand is Stand.BEFORE and not state.outcome and not move.halted:
        if state.at == END:
            move.leave(Outcome.SUCCESSFUL)
        elif move.ask_to_start():
            state.stand = Stand.INSIDE
            _enter(move, move.node)
        else:
            break


@contextmanager
def job_step(move: Move, key: str) -> Iterator[tuple[Node, Track]]:
    """Lends out a job step, and draws the consequences if it is settled afterwards."""
    node = move.order.plan.nodes[key]
    track = move.order.track(node)
    if node.stream:
        with streams.changing(move, node, track):
            yield node, track
        return
    yield node, track
    if move.state.cancelled:
        return
    if track.stage is Stage.DONE:
        move.go_to(node.after)
    elif track.stage is Stage.FAILED and track.failure:
        move.fail(track.failure)


def _unpark(move: Move) -> None:
    nodes = [move.order.plan.nodes[key] for key in move.state.parked]
    move.state.parked = []
    move.order.parts([node.key for node in nodes if node.stream])
    for node in nodes:
        if node.job:
            jobs.launch(move, node, move.order.track(node))
        else:
            forks.spawn(move, node)


def _enter(move: Move, node: Node) -> None:
    match step := node.step:
        case JobStep():
            jobs.begin(move, node, move.order.track(node))
        case Retry() | Try():
            move.state.tries.pop(node.key, None)
            move.go_into(node, "steps")
        case If():
            _choose(move, node, step)
        case Finish():
            _finish(move, node, step)
        case Fail():
            move.fail_with(step.message)
        case Fork() | ForEach():
            forks.enter(move, node)
        case Stream():
            streams.enter(move, node)


def _choose(move: Move, node: Node, step: If) -> None:
    context = RunContext(move.order.date, move.tries_at(node), move.state.return_code)
    try:
        holds = evaluate(step.condition, values_for(context, move.order.variables))
    except ExpressionError as error:
        move.fail_with(f"'{step.condition}' cannot be worked out: {error}")
    else:
        move.go_into(node, "then" if holds else "else")


def _finish(move: Move, node: Node, step: Finish) -> None:
    outcome = Outcome(step.outcome)
    if outcome is Outcome.FAILED and not any(arm == "catch" for _, arm in node.blocks()):
        failure = Failure(node.key, Phase.WORKFLOW, step.message or "Finished as failed")
        # In a branch, the parent's fork fails next and says whether that is final.
        move.emit(Raise("error", failure.text, final=not move.state.home, failure=failure))
    move.state.message = step.message
    move.leave(outcome)
