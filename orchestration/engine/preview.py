"""What would run after an action: the engine itself, with every job succeeding and the effects dropped."""

from collections import deque
from dataclasses import dataclass, field

from .apply import apply
from .effects import SPAWN, Spawn, StartRun, StartTimer
from .events import ChildChanged, Event, Hold, RunEnded, TimerDue, TurnCame
from .state import Order, Start, Turn
from .states import OrderState, Outcome, RunState

LONGEST = 200


@dataclass
class Preview:
    steps: list[str] = field(default_factory=list)  # keys of the jobs that would run, and of forks
    branches: dict[str, list[str]] = field(default_factory=dict)  # for each of those forks, the branches
    restart: bool = False  # whether the first job would run as a restart
    checkpoint: str | None = None  # and from which checkpoint
    cut: bool = False  # more would run than is listed


def preview(order: Order, action: Event) -> Preview:
    """Uses up `order`, which must be a copy. Raises what the action itself would."""
    seen, events = Preview(), deque([action])
    while events and len(seen.steps) < LONGEST:
        for effect in apply(order, events.popleft()):
            if isinstance(effect, StartRun):
                if not seen.steps and effect.context.restart:
                    seen.restart, seen.checkpoint = True, effect.context.restart.checkpoint
                seen.steps.append(effect.step)
                events.append(RunEnded(effect.step, 0, RunState.SUCC, code=0))
            elif isinstance(effect, Spawn):
                fork = effect.state.home.partition("/")[0]
                if fork not in seen.branches:
                    seen.steps.append(fork)
                seen.branches.setdefault(fork, []).append(effect.branch)
                states = OrderState.WAITING, OrderState.FINISHED
                events.append(ChildChanged(effect.state.part, effect.branch, *states, Outcome.SUCCESSFUL, False))
            elif isinstance(effect, StartTimer) and effect.key == SPAWN:
                events.append(TimerDue(SPAWN))
        if not events and order.state.turn in (Turn.BEHIND, Turn.QUEUED):
            events.append(TurnCame())
        elif not events and order.state.start is Start.HELD:
            events.append(Hold(held=False))
    seen.cut = bool(events)
    del seen.steps[LONGEST:]
    return seen
