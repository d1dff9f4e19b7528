"""Gives a run that did not simply succeed its error text and its stack."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from time import monotonic

from orchestration.causes import Line, position_of_match
from orchestration.causes.last_line import last_line_cause
from orchestration.causes.ranking import Candidate, fingerprint, rank, stack_for, usual_fingerprints
from orchestration.engine.states import Phase, RunState
from orchestration.language import Job
from orchestration.operations.causes import choose, end_of_log, recent_successes
from orchestration.operations.claims import Assignment
from orchestration.operations.results import LastLine, RunResult

from .log import Log
from .log_writer import LogWriter

logger = logging.getLogger(__name__)
OUTPUT_ON_STDERR = "output on stderr"
LAST_LINE_STACK = 50
TRUST_CHOICE_FOR = 5  # This is in seconds. Later successes can overturn a choice.


class CauseFinder:
    """One is shared by all slots of a worker, so that a burst of like failures asks the database once."""

    def __init__(self, log_writer: LogWriter) -> None:
        self._log_writer = log_writer
        self._choice = lru_cache(maxsize=4096)(self._ask_database)
        self._printed_by = lru_cache(maxsize=64)(_printed_by)

    def describe(self, result: RunResult, assignment: Assignment, job: Job | None, log: Log, heading: str = "") -> None:
        """Sets the stack, and the text unless the result has one. A heading goes before the cause."""
        lines = log.tail.lines()
        if result.what == OUTPUT_ON_STDERR:
            lines = [line for line in lines if line.on_stderr]
        cause, last_line_text = None, result.text
        if not result.text:
            cause = self._cause(lines, result, assignment, job.cause if job else None)
            result.text = _text(result, heading, cause.text if cause else "")
            last_line_text = _text(result, heading, last_line_cause(log.stderr))
        result.stack = "\n".join(stack_for(lines, cause))

        # Restart rules that were stored before causes were ranked go on matching by stderr alone.
        last_line_stack = "\n".join(log.stderr[-LAST_LINE_STACK:])
        if (last_line_text, last_line_stack) != (result.text, result.stack):
            result.last_line = LastLine(last_line_text, last_line_stack, _phase(result, assignment))

    def _cause(
        self, lines: Sequence[Line], result: RunResult, assignment: Assignment, pattern: str | None
    ) -> Candidate | None:
        if pattern and (position := position_of_match(pattern, lines)) is not None:
            return Candidate(lines[position].text.strip(), lines[position].on_stderr, position)
        ranked = rank(lines)
        if len(ranked) < 2 or result.state is RunState.SUCC:  # A run with a warning waits for no database.
            return ranked[0] if ranked else None
        fingerprints = tuple(fingerprint(each.text) for each in ranked)
        period = monotonic() // TRUST_CHOICE_FOR
        try:
            chosen = self._choice(assignment.order.workflow, assignment.job, fingerprints, period)
        except Exception:
            logger.exception("Run %s could not be compared with the job's successful runs", result.run)
            return ranked[0]
        return ranked[fingerprints.index(chosen)]

    def _ask_database(self, workflow_id: int, job: str, fingerprints: tuple[str, ...], period: float) -> str:
        """Slots have no database connection, so the log writer's thread does this. `period` is only for the cache."""

        def ask() -> str:
            successes = recent_successes(workflow_id, job)
            return choose(workflow_id, job, fingerprints, self._printed_by(successes), len(successes))

        return self._log_writer.retry_on_outage(ask)


def _printed_by(runs: tuple[int, ...]) -> frozenset[str]:
    return usual_fingerprints([end_of_log(run) for run in runs])


def _text(result: RunResult, heading: str, cause: str) -> str:
    return ": ".join(filter(None, [heading, cause])) or result.what[0].upper() + result.what[1:]


def _phase(result: RunResult, assignment: Assignment) -> Phase:
    """Returns the phase that the error list will give this failure."""
    if result.state is RunState.LOST:
        return Phase.MACHINE
    if assignment.context.failed_job:
        return Phase.RECOVERY
    return Phase.LAUNCH if result.state is RunState.FAIL else Phase.RUN
