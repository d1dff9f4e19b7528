"""One event's work on one order, and the moves that every kind of step shares: go on, fail, wait."""

from collections import ChainMap
from collections.abc import Mapping
from typing import cast

from orchestration.language import Retry, Try, show_duration

from .effects import RETRY, DropTimer, Effect, Note, Raise, RunContext, Started, StartTimer, UnlistFailures
from .graph import Node
from .state import Admission, Failure, Order, Start, StepStatus
from .states import OrderState, Outcome, Phase

FREE_TRIES = 10  # later tries of an unlimited retry are a second apart, so that it cannot spin


class Transition:
    __slots__ = ("after_run", "effects", "listed", "order", "state")

    def __init__(self, order: Order) -> None:
        self.order, self.state = order, order.state
        self.effects: list[Effect] = []
        self.listed = self.state.shown is OrderState.FAILED
        self.after_run = False

    @property
    def node(self) -> Node:
        return self.order.graph.nodes[self.state.at]

    def emit(self, effect: Effect) -> None:
        self.effects.append(effect)

    def note(self, message: str) -> None:
        self.emit(Note(message))

    @property
    def halted(self) -> bool:
        state = self.state
        return (
            state.pending
            or state.suspended
            or state.cancelled
            or state.start is Start.HELD
            or state.admission is Admission.BEHIND
        )

    def ask_to_start(self) -> bool:
        """Whether the order may start something now. Where only a place is missing, it queues for one."""
        if self.halted:
            return False
        if self.state.places and self.state.admission is not Admission.PLACED:
            self.state.admission = Admission.QUEUED
            return False
        return True

    def go_to(self, key: str) -> None:
        self.state.at, self.state.step_status, self.state.failure, self.state.children = (
            key,
            StepStatus.BEFORE,
            None,
            None,
        )

    def go_into(self, block: Node, arm: str) -> None:
        self.go_to(block.arms[arm][0].key if block.arms[arm] else block.after)

    def mark_started(self) -> None:
        if self.state.start is not Start.DONE:
            self.state.start = Start.DONE
            if self.state.runs:
                self.emit(Started())

    def leave(self, outcome: Outcome) -> None:
        state = self.state
        state.outcome, state.admission, state.start, state.suspended = outcome, Admission.FREE, Start.DONE, False
        state.step_states, state.parked, state.troubled, state.pending = {}, [], set(), False
        if state.cancelled or self.order.graph.workflow.deadline:
            self.emit(DropTimer(None))

    def catcher(self, node: Node, failure: Failure) -> Node | None:
        """The nearest block that takes this failure."""
        if failure.phase is Phase.MACHINE:
            return None  # its process may still be alive
        for block, arm in node.blocks():
            match block.step:
                case Try() if arm == "steps":
                    return block
                case Retry(tries=most) if not (self.state.children and self.state.children.cancelled):
                    if most is None or self.try_of(block) < most:
                        return block
        return None

    def is_final(self, node: Node, failure: Failure) -> bool:
        """Whether nothing automatic follows when this step fails."""
        return self.state.cancelled or not (self.catcher(node, failure) or self._joins(failure))

    def fail(self, failure: Failure) -> None:
        """The step at the order's position has failed."""
        state, block = self.state, self.catcher(self.node, failure)
        state.failure = failure
        if block and isinstance(block.step, Retry):
            self._wait_for_next_try(block, block.step, failure)
        elif block:
            self.note(f"{describe(failure)}. The failure was caught.")
            self.go_into(block, "catch")
        elif self._joins(failure):
            self.note(f"{describe(failure)}. The branch is left as failed.")
            state.child_cancelled = bool(state.children and state.children.cancelled)
            self.leave(Outcome.FAILED)
        else:
            self.note(f"{describe(failure)}.")
            state.step_status = StepStatus.FAILED

    def fail_with(self, text: str) -> None:
        """Fails the current step for a reason that is no run's."""
        failure = Failure(self.state.at, Phase.WORKFLOW, text)
        self.emit(Raise("error", text, final=self.is_final(self.node, failure), failure=failure))
        self.fail(failure)

    def _joins(self, failure: Failure) -> bool:
        """A suspended child stays, as any suspended order does."""
        return self.state.joins_if_failed and not self.state.suspended and failure.phase is not Phase.MACHINE

    def _wait_for_next_try(self, block: Node, retry: Retry, failure: Failure) -> None:
        done = self.try_of(block)
        delay = retry.delays[min(done, len(retry.delays)) - 1] if retry.delays else 0
        if retry.tries is None and done >= FREE_TRIES:
            delay = max(delay, 1)
        self.note(
            f"{describe(failure)}. Try {done + 1}{f' of {retry.tries}' if retry.tries else ''} {follows_in(delay)}."
        )
        self.state.step_status, self.state.retrying = StepStatus.RETRYING, block.key
        # A try in which no job ran waits for the clock even with no delay, or it could loop in one transaction.
        if delay or not self.after_run:
            self.emit(StartTimer(RETRY, delay))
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
            self.emit(DropTimer(RETRY))
        if self.state.step_status in (StepStatus.FAILED, StepStatus.RETRYING):
            self.state.step_status, self.state.failure, self.state.retrying = StepStatus.INSIDE, None, ""
        self.unlist()

    def unlist(self) -> None:
        if self.listed:
            self.listed = False
            self.emit(UnlistFailures())
            self.note("Left the error list.")


def values_for(context: RunContext, variables: Mapping[str, str]) -> Mapping[str, str | int]:
    """What `if` and `env` can name: the order's variables and the built-in ones."""
    count, most = context.tries or (0, None)
    built_in: dict[str, str | int] = {"try_count": count, "js7TryCount": count}
    built_in |= {"return_code": context.return_code, "order_date": context.date}
    if context.tries:
        built_in["max_tries"] = built_in["js7MaxTries"] = most or ""
    return ChainMap(built_in, cast(dict[str, str | int], variables))


def describe(failure: Failure) -> str:
    """A failure as a sentence without its full stop."""
    text = failure.text.rstrip(".")
    if not failure.job:
        return f"Step {failure.step} failed: {text}"
    job = f"The recovery job {failure.job}" if failure.phase is Phase.RECOVERY else failure.job
    return f"{job} failed ({failure.what})" + ("" if text.lower() in ("", failure.what.lower()) else f": {text}")


def follows_in(delay: float) -> str:
    return f"follows in {show_duration(delay)}" if delay else "follows"
