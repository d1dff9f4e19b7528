"""One run, from its assignment to its result, on a slot's thread."""

import logging
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from time import monotonic

from orchestration.db import time
from orchestration.engine.states import RunState
from orchestration.engine.variables import LONGEST_VALUE
from orchestration.hidden_text import revealed
from orchestration.language import ActiveVariable, Job, show_duration
from orchestration.operations.claims import Assignment
from orchestration.operations.logs import save_active_variables
from orchestration.operations.results import RunResult
from orchestration.queries.logs import Stream

from . import variables
from .context import WorkerContext
from .failure import OUTPUT_ON_STDERR
from .log import Log
from .masking import mask_for
from .process import Process, Sink
from .variables import LARGEST_IN_ENVIRONMENT, CannotStart

logger = logging.getLogger(__name__)
GOES_ON_ELSEWHERE = ("failover", "continue")


class Interrupted(Exception):
    """The run was stopped from outside; `Execution.verdict` says how that counts."""


class ActiveVariableFailed(Exception):
    """The command of an active variable failed. The cause is still to be found in its output."""


class Execution:
    def __init__(self, assignment: Assignment, worker: WorkerContext) -> None:
        self.assignment, self.worker = assignment, worker
        self.job = assignment.graph.workflow.jobs.get(assignment.job)
        if assignment.context.source not in (None, assignment.graph.workflow.name):
            self.job = None  # the workflow that lent it is gone
        self._secrets = variables.secrets_given_to(self.job, assignment, worker)
        self.mask = mask_for(self._secrets, tuple(worker.secrets.values()))
        self.log: Log | None = None  # made at the first output
        self.progress: tuple[int, str] | None = None  # until the scribe takes it
        self.variables: dict[str, str] = {}  # from `orchmon set`
        self.helpers: list[subprocess.Popen[bytes]] = []  # commands that the worker runs for the job
        self.verdict: tuple[RunState, str] | None = None
        self.began = monotonic()
        self._process: Process | None = None
        self._scratch: Path | None = None

    @property
    def may_be_taken_back(self) -> bool:
        """Also one that has just ended, or its worker might claim the rerun before the result has arrived."""
        return not (self.verdict and self.verdict[0] is RunState.LOST)

    def stop(self, state: RunState, why: str, at_once: bool = False) -> None:
        if self.verdict is None or at_once:
            self.verdict = state, why
            if process := self._process:
                process.stop(at_once)

    def run(self) -> RunResult:
        result = RunResult(self.assignment.run, self.assignment.order, RunState.FAIL, "could not start")
        heading = ""
        try:
            self._run(result)
        except Interrupted:
            assert self.verdict
            result.state, result.text = self.verdict
            result.what = "lost" if result.state is RunState.LOST else "stopped"
            self._log().note(result.text)
        except ActiveVariableFailed as error:
            heading = str(error)
            self._log().note(heading)
        except CannotStart as error:
            result.text = self.mask(str(error))
            self._log().note(result.text)
        except Exception as error:
            # The job may have done part of its work, so this must not count as a start that failed.
            logger.exception("Run %s met a fault in the worker", result.run)
            result.state, result.what, result.text = RunState.LOST, "lost", self.mask(f"The worker failed: {error!r}")
        result.at = time.estimate()
        try:
            self._clean_up()
            self._finish_log(result, heading)
        except Exception:
            logger.exception("The end of run %s's log is lost", result.run)
        return result

    def _run(self, result: RunResult) -> None:
        job, assignment = self.job, self.assignment
        if job is None:
            raise CannotStart(f"The workflow {assignment.context.source} no longer has a job {assignment.job}")
        values = variables.given_to(job, assignment, self.worker) | variables.about(assignment)
        if job.env:
            self._add_active_variables(job, values)
        process, status = self._execute(job, job.run, values, self._stdout, bool(job.keep_processes))
        result.code = status if status >= 0 else 128 - status
        result.state, result.what = RunState.ABEND, _how_it_ended(process, status)
        if process.timed_out:
            result.text = f"Timed out after {show_duration(job.timeout or 0)}"
            self._log().note(result.text)
        elif status in job.return_codes.success or status in job.return_codes.warning:
            result.state, result.variables = RunState.SUCC, self.variables
            result.warning = status in job.return_codes.warning
        if process.left_processes:
            self._log().note("The job left processes behind, which were killed. keep_processes: true would keep them.")

    def _execute(
        self, job: Job, script: str, values: dict[str, str], out: Sink, keep: bool, err: Sink | None = None
    ) -> tuple[Process, int]:
        self.worker.lease.wait_until_sound()
        if self.verdict:
            raise Interrupted
        fenced = job.recovery.on_machine_failure in GOES_ON_ELSEWHERE and not self.assignment.context.failed_job
        try:
            environment = variables.as_environment(values, self.worker, self._scratch_folder)
            process = self._process = Process(
                script,
                self.assignment.job,
                environment,
                self.worker.guardian,
                self._scratch_folder,
                job.directory,
                fenced,
                job.grace,
            )
        except OSError as error:
            where = f": {error.filename}" if error.filename else ""
            raise CannotStart(f"{error.strerror}{where}") from None
        if fenced:
            self.worker.lease.wait_until_sound()
        if self.verdict:
            process.stop(at_once=True)
        status = process.wait(out, err or self._stderr, job.timeout, keep)
        self._process = None
        if process.fenced_off:
            self.verdict = (
                RunState.LOST,
                f"Workstation {self.worker.name} could not renew its lease, and killed the job",
            )
        if self.verdict and (process.stopped or process.fenced_off):
            raise Interrupted
        return process, status

    def _add_active_variables(self, job: Job, values: dict[str, str]) -> None:
        kept = restart.active if (restart := self.assignment.context.restart) else {}
        to_store: dict[str, str] = {}
        secret_values: tuple[str, ...] = ()
        for name, source in job.env.items():
            if not isinstance(source, ActiveVariable):
                continue
            reused = name in kept and not source.secret
            value = values[name] = revealed(kept[name]) if reused else self._take(job, name, source, values)
            if source.secret:
                secret_values += (value,)
            elif not mask_for(secret_values, ()).find(value):  # A value made from a secret one is not stored either.
                to_store[name] = self.mask.hide(value)
        if to_store != kept:
            self.worker.log_writer.retry_on_outage(lambda: save_active_variables(self.assignment.run, to_store))

    def _take(self, job: Job, name: str, source: ActiveVariable, values: dict[str, str]) -> str:
        """Runs an active variable's command, and returns its trimmed output."""
        output, held_stderr = bytearray(), bytearray()
        limit = LARGEST_IN_ENVIRONMENT if source.secret else LONGEST_VALUE

        def collect(data: bytes) -> None:
            if len(output) <= limit:
                output.extend(data)
            elif self._process:
                self._process.stop(at_once=True)

        def hold_stderr(data: bytes) -> None:
            """The command may print the secret on stderr too, before we know what to mask."""
            held_stderr.extend(data)
            del held_stderr[:-LONGEST_VALUE]

        stderr = hold_stderr if source.secret else self._stderr
        process, status = self._execute(job, source.command, values, collect, keep=False, err=stderr)
        if len(output) > limit:
            raise CannotStart(f"The active variable {name} has more than {limit:,} bytes")
        value = output.decode(errors="replace").replace("\0", "\ufffd").strip()
        if source.secret:
            self._add_secret(value)
        if held_stderr:
            self._stderr(bytes(held_stderr))
        if status or process.timed_out:
            raise ActiveVariableFailed(f"The active variable {name} failed ({_how_it_ended(process, status)})")
        if self.log:
            self.log.forget_stderr()
        return value

    def _add_secret(self, value: str) -> None:
        self._secrets += (value,)
        self.mask = mask_for(self._secrets, tuple(self.worker.secrets.values()))
        if self.log:
            self.log.use_mask(self.mask)

    def _log(self) -> Log:
        self.log = self.log or Log(self.mask)
        return self.log

    def _stdout(self, data: bytes) -> None:
        self._log().write(Stream.OUT, data)

    def _stderr(self, data: bytes) -> None:
        self._log().write(Stream.ERR, data)

    def _scratch_folder(self) -> Path:
        self._scratch = self.worker.folder / "runs" / str(self.assignment.run)
        self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._scratch

    def _clean_up(self) -> None:
        for helper in self.helpers:
            helper.kill()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _finish_log(self, result: RunResult, heading: str) -> None:
        if self.log:
            self.log.close()
            if result.state is RunState.SUCC and self.job and self.job.fail_on_stderr and self.log.stderr:
                result.state, result.warning, result.what = RunState.ABEND, False, OUTPUT_ON_STDERR
        if result.state is not RunState.SUCC or result.warning:
            self.worker.cause_finder.describe(result, self.assignment, self.job, self._log(), heading)
        result.log = self.worker.log_writer.finish(self)


def _how_it_ended(process: Process, status: int) -> str:
    if process.timed_out:
        return "timeout"
    if status >= 0:
        return f"exit {status}"
    with suppress(ValueError):
        return f"signal {signal.Signals(-status).name}"
    return f"signal {-status}"
