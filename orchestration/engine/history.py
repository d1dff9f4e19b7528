"""What an order's history can record. An entry is stored as its kind and its data, and its sentence is made from these.

Stored entries must keep opening: give a new field a default, and rename neither a field nor a kind.
"""

from typing import Any

import msgspec
from msgspec import Struct

from orchestration.language import ClockTime, show_duration

from .state import Failure
from .states import Phase

LONGEST_VALUE_SHOWN = 100
LONGEST_FINDING = 1000


class Entry(Struct, frozen=True, omit_defaults=True, tag_field="kind"):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def data(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        del fields["kind"]
        return fields

    def sentence(self) -> str:
        raise NotImplementedError


def restore(kind: str, data: dict[str, Any]) -> Entry:
    return msgspec.convert(data, _KINDS[kind])


def with_reason(words: str, reason: str) -> str:
    return f"{words}: “{reason}”" if reason else f"{words}."


def describe(failure: Failure) -> str:
    """Returns a failure as a sentence without its full stop."""
    text = failure.text.rstrip(".")
    if not failure.job:
        return f"Step {failure.step} failed: {text}"
    job = f"The recovery job {failure.job}" if failure.phase is Phase.RECOVERY else failure.job
    text_adds_nothing = text.lower() in ("", failure.what.lower())
    return f"{job} failed ({failure.what})" + ("" if text_adds_nothing else f": {text}")


def _follows_in(delay: float) -> str:
    return f"follows in {show_duration(delay)}" if delay else "follows"


# The first and the last entry are not stored, since the order's own columns hold their data.


class Submitted(Entry, frozen=True, tag="submitted"):
    reason: str = ""
    start_at: str = ""  # ISO 8601, if it was to start later
    parent: int | None = None
    branch: str = ""

    def sentence(self) -> str:
        if self.parent and not self.branch:
            return f"Called by order {self.parent}."
        if self.parent:
            return with_reason(f"Started as the branch {self.branch} of order {self.parent}", self.reason)
        return with_reason(f"Submitted, to start at {self.start_at}" if self.start_at else "Submitted", self.reason)


class Ended(Entry, frozen=True, tag="ended"):
    state: str
    outcome: str
    message: str = ""

    def sentence(self) -> str:
        return f"Ended as {self.state}, with a {self.outcome} outcome" + (f": {self.message}" if self.message else ".")


# These record what followed a failure.


class Failed(Entry, frozen=True, tag="failed"):
    failure: Failure

    def sentence(self) -> str:
        return f"{describe(self.failure)}."


class Caught(Entry, frozen=True, tag="caught"):
    failure: Failure

    def sentence(self) -> str:
        return f"{describe(self.failure)}. The failure was caught."


class BranchFailed(Entry, frozen=True, tag="branch_failed"):
    failure: Failure

    def sentence(self) -> str:
        return f"{describe(self.failure)}. The branch is left as failed."


class Continued(Entry, frozen=True, tag="continued"):
    failure: Failure

    def sentence(self) -> str:
        return f"{describe(self.failure)}. The order continues."


class TryFollows(Entry, frozen=True, tag="try_follows"):
    failure: Failure
    number: int
    tries: int | None
    delay: float

    def sentence(self) -> str:
        of_tries = f" of {self.tries}" if self.tries else ""
        return f"{describe(self.failure)}. Try {self.number}{of_tries} {_follows_in(self.delay)}."


class RecoveryJobFollows(Entry, frozen=True, tag="recovery_job_follows"):
    failure: Failure
    job: str

    def sentence(self) -> str:
        return f"{describe(self.failure)}. The recovery job {self.job} follows."


class RerunFollows(Entry, frozen=True, tag="rerun_follows"):
    number: int
    attempts: int
    delay: float
    failure: Failure | None = None
    recovery_job: str = ""  # This is set in place of the failure if a recovery job has succeeded since.

    def sentence(self) -> str:
        cause = describe(self.failure) if self.failure else f"The recovery job {self.recovery_job} succeeded"
        return f"{cause}. Rerun {self.number} of {self.attempts} {_follows_in(self.delay)}."


class LeftErrorList(Entry, frozen=True, tag="left_error_list"):
    def sentence(self) -> str:
        return "Left the error list."


class DisabledWorkflow(Entry, frozen=True, tag="disabled_workflow"):
    def sentence(self) -> str:
        return "The workflow is disabled until an operator enables it."


# These record a step's `wait`. `awaited` and `missing` are words such as "the event rates-fixed".


class ConditionMet(Entry, frozen=True, tag="condition_met"):
    step: str
    awaited: str
    by_order: int | None = None
    found: str = ""
    last: bool = False  # No other condition of the step is missing.

    def sentence(self) -> str:
        if self.by_order:
            return f"The wait for {self.awaited} was met by order {self.by_order}."
        return f"The wait for {self.awaited} is over" + (f": {self.found}" if self.found else ".")


class WaitOverdue(Entry, frozen=True, tag="wait_overdue"):
    step: str
    missing: str
    deadline: str

    def sentence(self) -> str:
        return f"Past its deadline ({self.deadline}), and still waiting for {self.missing}."


class WaitStuck(Entry, frozen=True, tag="wait_stuck"):
    step: str
    awaited: str
    problem: str

    def sentence(self) -> str:
        return f"Waits for {self.awaited}, but {self.problem}."


class LastLook(Entry, frozen=True, tag="last_look"):
    awaited: str
    found: str

    def sentence(self) -> str:
        return f"The last look at {self.awaited}: {self.found}"


class WaitReleased(Entry, frozen=True, tag="wait_released"):
    step: str
    missing: str
    reason: str = ""

    def sentence(self) -> str:
        return with_reason(f"Released from the wait for {self.missing}", self.reason)


class Posted(Entry, frozen=True, tag="posted"):
    step: str
    event: str

    def sentence(self) -> str:
        return f"Posted the event {self.event}."


# These record an approval. `question` has the values that the order had then.


class ApprovalAsked(Entry, frozen=True, tag="approval_asked"):
    step: str
    question: str
    again_because: str = ""

    def sentence(self) -> str:
        again = f" again, because {self.again_because}" if self.again_because else ""
        return f"Asked for an approval{again}: {self.question}"


class Approved(Entry, frozen=True, tag="approved"):
    step: str
    question: str
    reason: str = ""

    def sentence(self) -> str:
        return with_reason(f"Approved “{self.question}”", self.reason)


class Rejected(Entry, frozen=True, tag="rejected"):
    step: str
    question: str
    reason: str = ""

    def sentence(self) -> str:
        return with_reason(f"Rejected “{self.question}”", self.reason)


# These record what happened around the order.


class DeadlineMissed(Entry, frozen=True, tag="deadline_missed"):
    seconds: float
    clock_time: str | None = None  # With this, `seconds` is 0.

    @classmethod
    def of(cls, deadline: float | ClockTime) -> "DeadlineMissed":
        return cls(0, str(deadline)) if isinstance(deadline, ClockTime) else cls(deadline)

    def sentence(self) -> str:
        if self.clock_time:
            return f"Not finished by its deadline of {self.clock_time}."
        return f"Not finished within its deadline of {show_duration(self.seconds)}."


class LeftOut(Entry, frozen=True, tag="left_out"):
    job: str
    latest_start: str

    def sentence(self) -> str:
        return f"{self.job} was left out, because it had not started by the latest start ({self.latest_start})."


class GaveUp(Entry, frozen=True, tag="gave_up"):
    latest_start: str
    had_begun: bool = False

    def sentence(self) -> str:
        what = "the rest was left out" if self.had_begun else "nothing ran"
        return f"Its latest start ({self.latest_start}) has passed, so {what}."


class StartsLate(Entry, frozen=True, tag="starts_late"):
    latest_start: str
    job: str = ""

    def sentence(self) -> str:
        return f"{self.job or 'It'} has not started by its latest start ({self.latest_start}), and may still do so."


class JobOverdue(Entry, frozen=True, tag="job_overdue"):
    job: str
    finish_by: str

    def sentence(self) -> str:
        return f"{self.job} has not finished in time (finish_by {self.finish_by})."


class Overran(Entry, frozen=True, tag="overran"):
    job: str
    run: int
    seconds: float
    usual: float | None = None  # This is set if `warn_after` is a multiple of it.

    def sentence(self) -> str:
        usually = "" if self.usual is None else f", and usually takes {show_duration(self.usual)}"
        return f"{self.job} has been running for more than {show_duration(self.seconds)}{usually}."


class Held(Entry, frozen=True, tag="held"):
    def sentence(self) -> str:
        return "Held, because its workflow is disabled."


class Released(Entry, frozen=True, tag="released"):
    def sentence(self) -> str:
        return "Released, because its workflow is enabled."


class WaitsForHold(Entry, frozen=True, tag="waits_for_hold"):
    job: str
    hold: int
    reason: str = ""

    def sentence(self) -> str:
        return with_reason(f"{self.job} waits for the end of hold {self.hold}", self.reason)


class WaitsForBreaker(Entry, frozen=True, tag="waits_for_breaker"):
    job: str
    rule: str

    def sentence(self) -> str:
        return f"{self.job} waits, because the circuit breaker of the rule {self.rule} is open."


class LostRunReturned(Entry, frozen=True, tag="lost_run_returned"):
    workstation: str
    run: int

    def sentence(self) -> str:
        return f"{self.workstation} is back, and run {self.run} is no longer lost."


class LostRunIsDead(Entry, frozen=True, tag="lost_run_is_dead"):
    run: int

    def sentence(self) -> str:
        return f"No process of the lost run {self.run} is left, so it keeps no units of resources."


class PrioritySet(Entry, frozen=True, tag="priority_set"):
    priority: int
    reason: str = ""
    with_parent: bool = False

    def sentence(self) -> str:
        return with_reason(f"Priority set to {self.priority}" + ", with its parent" * self.with_parent, self.reason)


class LateResult(Entry, frozen=True, tag="late_result"):
    workstation: str
    job: str
    what: str

    def sentence(self) -> str:
        return f"{self.workstation} reports that the lost run of {self.job} ended ({self.what})."


class Unprocessable(Entry, frozen=True, tag="unprocessable"):
    cause: str

    def sentence(self) -> str:
        return f"The order cannot be processed, and is tried again now and then ({self.cause})."


# These record what people and rules did.


class Suspended(Entry, frozen=True, tag="suspended"):
    reason: str = ""
    kill: bool = False
    with_parent: bool = False

    def sentence(self) -> str:
        if self.with_parent:
            return "Suspended with its parent."
        return with_reason("Suspended, stopping its job" if self.kill else "Suspended", self.reason)


class Cancelled(Entry, frozen=True, tag="cancelled"):
    reason: str = ""
    kill: bool = True
    with_parent: bool = False

    def sentence(self) -> str:
        if self.with_parent:
            return "Cancelled with its parent."
        return with_reason("Cancelled" if self.kill else "Cancelled, letting its job end", self.reason)


class Resumed(Entry, frozen=True, tag="resumed"):
    reason: str = ""
    at: str = ""
    skip: bool = False
    fresh: bool = False
    latest: bool = False
    variables: dict[str, str] = {}  # The values are cut at LONGEST_VALUE_SHOWN.
    with_parent: bool = False

    def sentence(self) -> str:
        if self.with_parent:
            return "Resumed with its parent."
        words = [
            f"Resumed at {self.at}" if self.at else "Resumed",
            "skipping the step" if self.skip else "",
            "not as a restart" if self.fresh else "",
            "on the newest version" if self.latest else "",
            *(f"with {name}={value}" for name, value in self.variables.items()),
        ]
        return with_reason(", ".join(filter(None, words)), self.reason)


class Skipped(Entry, frozen=True, tag="skipped"):
    step: str

    def sentence(self) -> str:
        return f"The step {self.step} was skipped."


class Restarted(Entry, frozen=True, tag="restarted"):
    reason: str = ""

    def sentence(self) -> str:
        return with_reason("Restarted from the error list", self.reason)


class LetThroughAsTrial(Entry, frozen=True, tag="let_through_as_trial"):
    rule: str

    def sentence(self) -> str:
        return f"Let through the circuit breaker as a trial by the rule {self.rule}."


class RestartedByRule(Entry, frozen=True, tag="restarted_by_rule"):
    rule: str
    trial: bool = False

    def sentence(self) -> str:
        return f"Restarted{' as a trial' if self.trial else ''} by the rule {self.rule}."


class RuleGaveUp(Entry, frozen=True, tag="rule_gave_up"):
    rule: str
    limit: int

    def sentence(self) -> str:
        return f"The rule {self.rule} has restarted it {self.limit} times, which is its limit."


class Confirmed(Entry, frozen=True, tag="confirmed"):
    job: str
    run: int
    reason: str = ""

    def sentence(self) -> str:
        return with_reason(f"Confirmed {self.job} as SUCC", self.reason)


class RerunRequested(Entry, frozen=True, tag="rerun_requested"):
    job: str
    run: int
    reason: str = ""

    def sentence(self) -> str:
        return with_reason(f"Rerun of {self.job} asked for", self.reason)


class Resubmitted(Entry, frozen=True, tag="resubmitted"):
    as_order: int
    reason: str = ""

    def sentence(self) -> str:
        return with_reason(f"Resubmitted as order {self.as_order}", self.reason)


class Resubmission(Entry, frozen=True, tag="resubmission"):
    of_order: int
    at: str = ""

    def sentence(self) -> str:
        return f"A resubmission of order {self.of_order}{f', from {self.at}' if self.at else ''}."


class Text(Entry, frozen=True, tag="text"):
    """Release 0.1.0 stored nothing but the sentence."""

    text: str

    def sentence(self) -> str:
        return self.text


_KINDS = {str(entry.__struct_config__.tag): entry for entry in Entry.__subclasses__()}
