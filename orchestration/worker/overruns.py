"""Watches this worker's runs for their job's `warn_after`. Runs of other jobs cost no statement."""

from collections.abc import Mapping

from orchestration.db import time
from orchestration.operations.overruns import Overrun, announce, overrun_of

from .jobs.execution import Execution


class OverrunWatch:
    """A run is on one worker only, so what this remembers is enough to warn once."""

    def __init__(self, executions: Mapping[int, Execution]) -> None:
        self._executions = executions
        self._overruns: dict[int, Overrun | None] = {}  # The key is a run. None means that nothing is left to announce.

    def look(self) -> None:
        running = dict(self._executions)  # Other threads change the original.
        self._overruns = {run: overrun for run, overrun in self._overruns.items() if run in running}
        for run, execution in running.items():
            if not (execution.job and execution.job.warn_after):
                continue
            if run not in self._overruns:
                self._overruns[run] = overrun_of(run, execution.job)
            if (overrun := self._overruns[run]) and time.seconds() >= overrun.at:
                announce(execution.assignment.order.id, overrun.entry, execution.job.notify)
                self._overruns[run] = None
