"""What every kind of step can do to an order while one event is applied: go on, fail, or wait."""

from collections import ChainMap
from collections.abc import Collection, Mapping
from itertools import takewhile
from typing import cast

from orchestration.language import ClockTime, Retry, Try

from . import history
from .effects import (
    Effect,
    EndAllWaits,
    EndWait,
    OfferUnits,
    Raise,
    Record,
    RunContext,
    SaveVariables,
    Started,
    StartWait,
    UnlistFailures,
)
from .graph import Node
from .needs import Need, Units, UnitsRequest
from .state import Failure, Order, StepStatus
from .states import OrderState, Outcome, Phase
from .waits import HALTING, WAIT_LIMITS, WaitKind

FREE_TRIES = 10  # Later tries of an unlimited retry are a second apart, so that it cannot spin.


class Transition:
    __slots__ = ("after_run", "effects", "listed", "order", "state", "too_late")

    def __init__(self, order: Order) -> None:
        self.order, self.state = order, order.state
        self.effects: list[Effect] = []
        self.listed = self.state.shown is OrderState.FAILED
        self.after_run = False
        self.too_late: list[Node] = []  # These steps were blocked because their latest start has passed.

    @property
    def node(self) -> Node:
        return self.order.graph.nodes[self.state.at]

    def emit(self, effect: Effect) -> None:
        self.effects.append(effect)

    def record(self, entry: history.Entry) -> None:
        self.emit(Record(entry))

    def set_variables(self, values: Mapping[str, str]) -> None:
        self.order.variables.update(values)
        self.emit(SaveVariables())
        self.note_set(values)

    def note_set(self, names: Collection[str]) -> None:
        """A child returns only the variables that were set in it."""
        state = self.state
        state.returned = [name for name in state.returns if name in names or name in state.returned]

    def start_wait(
        self, kind: WaitKind, due: float | ClockTime | None = None, step: str = "", resource: str = ""
    ) -> None:
        """`due` is a number of seconds or a clock time, if the wait ends at a time."""
        if self.state.backfill and isinstance(due, ClockTime) and (kind is WaitKind.DEADLINE or kind in WAIT_LIMITS):
            self.end_wait(kind, step)  # That time passed long before anybody asked for the backfill.
            return
        if not step:
            self.state.waits.add(kind)
        seconds, clock_time = (None, due) if isinstance(due, ClockTime) else (due, None)
        self.emit(StartWait(kind, seconds, step, resource, clock_time))

    def end_wait(self, kind: WaitKind, step: str = "") -> None:
        """Does nothing if the order has no such wait."""
        if step:
            self.emit(EndWait(kind, step))
        elif kind in self.state.waits:
            self.state.waits.remove(kind)
            self.emit(EndWait(kind))

    def end_all_waits(self) -> None:
        self.state.waits.clear()
        self.emit(EndAllWaits())

    def wait_for_place(self) -> None:
        if WaitKind.PLACE not in self.state.waits:
            self.start_wait(WaitKind.PLACE)

    @property
    def halted(self) -> bool:
        """Whether a person or a wait keeps the order from starting anything."""
        state = self.state
        if state.approvals and state.approvals.again:
            return True
        return state.suspended or state.cancelled or not HALTING.isdisjoint(state.waits)

    def ask_to_start(self) -> bool:
        """Returns whether the order may start something now. Unless it is halted, it waits for what it lacks."""
        return not self.halted and self.ask_for_room()

    def ask_for_room(self) -> bool:
        """Asks for one after the other: its parent's units, a place, and the units of the blocks that it stands in."""
        state = self.state
        if state.units and state.units.left_parents:
            if WaitKind.PARENTS_UNITS not in state.waits:
                self.start_wait(WaitKind.PARENTS_UNITS)
            return False
        if state.places and not state.has_place:
            self.wait_for_place()
            return False
        return not state.units or self._ask_for_blocks()

    @property
    def units(self) -> Units:
        assert self.state.units
        return self.state.units

    def _needs_here(self) -> tuple[Need, ...]:
        """Between two tries, the order is outside the blocks within the `retry`."""
        state = self.state
        node = self.order.graph.nodes.get(state.retrying if state.step_status is StepStatus.RETRYING else state.at)
        return node.needs if node else ()

    def _ask_for_blocks(self) -> bool:
        self.give_back_blocks_left()
        units = self.units
        missing = self._needs_here()[len(units.held) :]
        if not missing:
            self.stop_asking_for_units()
        elif units.asked != missing[0]:
            units.asked = missing[0]
            self.wait_for_units(UnitsRequest(units.asked.amounts, units.inside_block))
        return not missing

    def wait_for_units(self, request: UnitsRequest, step: str = "") -> None:
        if not step:
            self.state.waits.add(WaitKind.UNITS)
        self.emit(StartWait(WaitKind.UNITS, step=step, request=request))
        self.emit(OfferUnits())

    def stop_asking_for_units(self) -> None:
        """Ends the whole order's waits for units. Those of its jobs go on."""
        self.end_wait(WaitKind.PARENTS_UNITS)
        if self.units.asked:
            self.units.asked = None
            self.end_wait(WaitKind.UNITS)
            self.emit(OfferUnits())

    def give_back_blocks_left(self) -> None:
        if held := self.units.held:
            still_inside = takewhile(lambda pair: pair[0] == pair[1], zip(held, self._needs_here(), strict=False))
            self.keep_blocks(len(list(still_inside)))

    def keep_blocks(self, count: int) -> None:
        """Gives back the units of all but the outermost `count` blocks."""
        if self.units.held[count:]:
            del self.units.held[count:]
            self.stop_asking_for_units()
            self.emit(OfferUnits())

    def go_to(self, key: str) -> None:
        self.state.at, self.state.step_status = key, StepStatus.BEFORE
        self.state.failure = self.state.children = None
        self.state.held_by_wait.clear()

    def go_into(self, block: Node, arm: str) -> None:
        self.go_to(block.arms[arm][0].key if block.arms[arm] else block.after)

    def mark_started(self) -> None:
        if not self.state.started:
            self.state.started = True
            self.end_wait(WaitKind.DISABLED_WORKFLOW)
            if self.state.runs:
                self.emit(Started())

    def leave(self, outcome: Outcome) -> None:
        """Ends the order."""
        state = self.state
        state.outcome, state.started, state.has_place, state.suspended = outcome, True, False, False
        state.step_states, state.blocked, state.failed_jobs = {}, [], set()
        state.held_by_wait.clear()
        if state.waits or state.cancelled:
            self.end_all_waits()

    def catcher(self, node: Node, failure: Failure) -> Node | None:
        """Returns the nearest `try` or `retry` that handles this failure."""
        if failure.phase is Phase.MACHINE:
            return None  # A lost run's process may still be alive, so a person has to decide.
        for block, arm in node.blocks():
            if isinstance(block.step, Try) and arm == "steps":
                return block
            if isinstance(block.step, Retry) and self._may_try_again(block, block.step):
                return block
        return None

    def _may_try_again(self, block: Node, retry: Retry) -> bool:
        if self.state.children and self.state.children.cancelled:
            return False  # Another try would undo an operator's cancel of a child.
        return retry.tries is None or self.try_of(block) < retry.tries

    def is_final(self, node: Node, failure: Failure) -> bool:
        """Returns whether nothing automatic follows when this step fails."""
        return self.state.cancelled or not (self.catcher(node, failure) or self._ends_at_failure(failure))

    def fail(self, failure: Failure) -> None:
        """The step at the order's position has failed."""
        state, block = self.state, self.catcher(self.node, failure)
        state.failure = failure
        if block and isinstance(block.step, Retry):
            self._wait_for_next_try(block, block.step, failure)
        elif block:
            self.record(history.Caught(failure))
            self.go_into(block, "catch")
        elif self._ends_at_failure(failure):
            self.record(history.BranchFailed(failure))
            state.child_cancelled = bool(state.children and state.children.cancelled)
            self.leave(Outcome.FAILED)
        else:
            self.record(history.Failed(failure))
            state.step_status = StepStatus.FAILED

    def fail_with(self, text: str) -> None:
        """Fails the current step for a reason that is no run's."""
        failure = Failure(self.state.at, Phase.WORKFLOW, text)
        self.emit(Raise("error", text, final=self.is_final(self.node, failure), failure=failure))
        self.fail(failure)

    def _ends_at_failure(self, failure: Failure) -> bool:
        """Returns whether this child ends at its failure, as `join_if_failed` asks. A suspended one stays open."""
        return self.state.joins_if_failed and not self.state.suspended and failure.phase is not Phase.MACHINE

    def _wait_for_next_try(self, block: Node, retry: Retry, failure: Failure) -> None:
        done = self.try_of(block)
        delay = retry.delays[min(done, len(retry.delays)) - 1] if retry.delays else 0
        if retry.tries is None and done >= FREE_TRIES:
            delay = max(delay, 1)
        self.record(history.TryFollows(failure, done + 1, retry.tries, delay))
        self.state.step_status, self.state.retrying = StepStatus.RETRYING, block.key
        # A try in which no job ran goes through a wait even with no delay, or it could loop in one transaction.
        if delay or not self.after_run:
            self.start_wait(WaitKind.RETRY_DELAY, delay)
        else:
            self.after_run = False
            self.try_again()

    def try_again(self) -> None:
        block = self.order.graph.nodes[self.state.retrying]
        self.state.tries[block.key] = self.try_of(block) + 1
        self.state.retrying = ""
        self.go_into(block, "steps")

    def try_of(self, block: Node) -> int:
        return self.state.tries.get(block.key, 1)

    def tries_at(self, node: Node) -> tuple[int, int | None] | None:
        for block, _ in node.blocks():
            if isinstance(block.step, Retry):
                return self.try_of(block), block.step.tries
        return self.state.outer_try

    def reopen(self) -> None:
        """Puts the order back inside the step that failed."""
        if self.state.step_status is StepStatus.RETRYING:
            self.end_wait(WaitKind.RETRY_DELAY)
        if self.state.step_status in (StepStatus.FAILED, StepStatus.RETRYING):
            self.state.step_status, self.state.failure, self.state.retrying = StepStatus.INSIDE, None, ""
        self.unlist()

    def unlist(self) -> None:
        if self.listed:
            self.listed = False
            self.emit(UnlistFailures())
            self.record(history.LeftErrorList())


def values_for(context: RunContext, variables: Mapping[str, str]) -> Mapping[str, str | int]:
    """Returns what `if` and `env` can name: the order's variables and the built-in ones."""
    count, most = context.tries or (0, None)
    built_in: dict[str, str | int] = {"try_count": count, "js7TryCount": count}
    built_in |= {"return_code": context.return_code, "order_date": context.date}
    if context.tries:
        built_in["max_tries"] = built_in["js7MaxTries"] = most or ""
    return ChainMap(built_in, cast(dict[str, str | int], variables))
