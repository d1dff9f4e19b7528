"""One run, from its assignment to its result, on a slot's thread."""

import logging
import signal
import subprocess
import threading
from contextlib import suppress
from time import monotonic

from orchestration.db import time
from orchestration.engine.states import RunState
from orchestration.engine.variables import LONGEST_VALUE
from orchestration.hidden_text import revealed
from orchestration.language import ActiveVariable, Job, show_duration
from orchestration.operations import survivors
from orchestration.operations.claims import Assignment
from orchestration.operations.logs import save_active_variables
from orchestration.operations.results import RunResult
from orchestration.queries.logs import Stream
from orchestration.worker.guardian.messages import JobRequest, Outcome

from . import scripts, variables
from .context import WorkerContext
from .failure import OUTPUT_ON_STDERR
from .log import Log
from .masking import mask_for
from .process import CannotStart, GuardianDied, LeaseExpired, Process, Sink
from .run_as import RunAs

logger = logging.getLogger(__name__)
LONGEST_SECRET = 32 * 1024
# Jobs that print much take turns. Otherwise hundreds of threads compete for the interpreter, and starve all others.
LARGE_OUTPUT = 4096
_large_output_lock = threading.Lock()


class Interrupted(Exception):
    """The run was stopped from outside; `Execution.verdict` says how that counts."""


class ActiveVariableFailed(Exception):
    """The command of an active variable failed. The cause is still to be found in its output."""


class Execution:
    def __init__(self, assignment: Assignment, worker: WorkerContext) -> None:
        self.assignment, self.worker = assignment, worker
        self.job = assignment.graph.workflow.jobs.get(assignment.job)
        if assignment.context.source not in (None, assignment.graph.workflow.name):
            self.job = None  # It is a recovery job of another workflow, and that workflow is gone.
        self._use(worker.own_user)
        self.log: Log | None = None  # It is made at the first output.
        self.progress: tuple[int, str] | None = None  # It stays here until the log writer has stored it.
        self.variables: dict[str, str] = {}  # These come from `orchmon set`.
        self.helpers: list[subprocess.Popen[bytes]] = []  # These are commands that the worker runs for the job.
        self.verdict: tuple[RunState, str] | None = None
        self.claimed_at = monotonic()
        self._process: Process | None = None

    def _use(self, run_as: RunAs) -> None:
        self.run_as = run_as
        self._secrets = variables.secrets_given_to(self.job, self.assignment, run_as)
        self.mask = mask_for(self._secrets, tuple(run_as.secrets.values()))
        self._scratch = run_as.scratch(str(self.assignment.run))

    @property
    def may_be_taken_back(self) -> bool:
        """Whether this worker wants the run back if others have declared it lost.

        That holds for a run that has just ended too. Otherwise we might claim its rerun before its result is stored.
        """
        return not (self.verdict and self.verdict[0] is RunState.LOST)

    def stop(self, state: RunState, why: str, at_once: bool = False) -> None:
        """Has the run end in `state`, unless its script has already ended. Any thread may call it."""
        if self.verdict is None or at_once:
            self.verdict = state, why
            if process := self._process:
                process.stop(at_once)

    def run(self) -> RunResult:
        assignment = self.assignment
        result = RunResult(assignment.run, assignment.order, RunState.FAIL, "could not start", step=assignment.step)
        result.started_at, heading = time.estimate(), ""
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
        owner = self.worker.owners.of_run(assignment)
        if owner.confined_by or job.user:
            self._use(self.worker.run_as(owner, job.user))
        values = variables.given_to(job, assignment, self.worker, owner) | variables.about(assignment)
        if job.env:
            self._add_active_variables(job, values)
        outcome = self._execute(job, job.run, self._shell(job), values, job.keep_processes, self._stdout, self._stderr)
        self._judge(job, outcome, result)

    def _judge(self, job: Job, outcome: Outcome, result: RunResult) -> None:
        status, codes = outcome.status, job.return_codes
        result.code = status if status >= 0 else 128 - status
        result.state, result.what = RunState.ABEND, _how_it_ended(outcome)
        script_succeeded = status in codes.success or status in codes.warning
        if outcome.stop_reason == "timeout":
            result.text = f"Timed out after {show_duration(job.timeout or 0)}"
            self._log().note(result.text)
        elif outcome.leftovers and job.keep_processes is None:
            text = f"Still running {show_duration(job.grace)} after the script ended, and stopped: {outcome.leftovers}"
            self._log().note(f"{text}. End the script with wait, or set keep_processes.")
            if script_succeeded:  # Otherwise the script's own failure is the cause.
                result.what, result.text = "processes left behind", self.mask(text)
        else:
            if outcome.leftovers:
                self._log().note(f"Killed when the script ended, as keep_processes is false: {outcome.leftovers}")
            if script_succeeded:
                result.state, result.variables, result.warning = RunState.SUCC, self.variables, status in codes.warning

    def _shell(self, job: Job) -> str | None:
        return job.shell or self.assignment.graph.workflow.shell

    def _execute(
        self,
        job: Job,
        script: str,
        shell: str | None,
        values: dict[str, str],
        keep_processes: bool | None,
        stdout: Sink,
        stderr: Sink,
    ) -> Outcome:
        """Runs the job's script or an active variable's command. Raises Interrupted if it was stopped from outside."""
        request = JobRequest(
            *self._command(script, shell, values),
            directory=variables.directory_of(job, self.assignment, self.run_as),
            timeout=job.timeout,
            grace=job.grace,
            keep_processes=keep_processes,
            user=self.run_as.user,
            hides_processes=self.run_as.hides_processes,
        )
        is_fenced = job.recovery.is_fenced and not self.assignment.context.failed_job
        try:
            outcome = self._run_under_lease(request, is_fenced, stdout, stderr)
        except GuardianDied:
            self.verdict = RunState.LOST, f"The job's guardian on {self.worker.name} was killed, and so was the job"
            raise Interrupted from None
        if outcome.stop_reason == "lease":
            why = f"Workstation {self.worker.name} could not renew its lease, and killed the job"
            self.verdict = RunState.LOST, why
        if self.verdict and outcome.stop_reason:
            raise Interrupted
        return outcome

    def _command(self, script: str, shell: str | None, values: dict[str, str]) -> scripts.Command:
        try:
            command, too_large = variables.command_for(
                script, shell, self.assignment.job, values, self.run_as, self._scratch
            )
        except OSError as error:
            raise CannotStart(
                f"The job's files cannot be written to {self._scratch.folder}: {error.strerror}"
            ) from None
        if too_large:
            self._log().note(f"The environment is full, so programs get these as NAME_FILE: {', '.join(too_large)}")
        return command

    def _run_under_lease(self, request: JobRequest, is_fenced: bool, stdout: Sink, stderr: Sink) -> Outcome:
        while True:
            # The worker may be frozen at any line. So we read the lease's end first, and check the lease afterwards.
            # If that time has passed when the request arrives, the guardian starts nothing, and we check again.
            if is_fenced:
                request = request._replace(fenced_until=self.worker.guardians.good_until)
            self.worker.lease.wait_until_sound()
            if self.verdict:
                raise Interrupted
            process = self._process = Process(self.worker.guardians, request)
            if self.verdict:  # `stop` was called before it could see the process.
                process.stop(at_once=True)
            with suppress(LeaseExpired):
                return process.wait(stdout, stderr, self._report_survivors)

    def _report_survivors(self, names: str) -> None:
        """The run goes on until they have ended, so nothing can follow it."""
        assignment, workstation = self.assignment, self.worker.name
        text = self.mask(f"Cannot kill {names}. The run ends when they do.")
        self._log().note(text)
        self.progress = 0, text
        alert = f"Run {assignment.run} ({assignment.job}, order {assignment.order.id}) on {workstation}: {text}"
        logger.error("%s", alert)
        self.worker.log_writer.retry_on_outage(lambda: survivors.announce(workstation, alert))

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
        limit = LONGEST_SECRET if source.secret else LONGEST_VALUE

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
        # The command is a shell command even if the job's own script is for another interpreter, such as python3.
        shell = own if (own := self._shell(job)) and scripts.is_posix_shell(own) else None
        outcome = self._execute(job, source.command, shell, values, False, collect, stderr)
        if len(output) > limit:
            raise CannotStart(f"The active variable {name} has more than {limit:,} bytes")
        value = output.decode(errors="replace").replace("\0", "\ufffd").strip()
        if source.secret:
            self._add_secret(value)
        if held_stderr:
            self._stderr(bytes(held_stderr))
        if outcome.status or outcome.stop_reason:
            raise ActiveVariableFailed(f"The active variable {name} failed ({_how_it_ended(outcome)})")
        if self.log:
            self.log.forget_stderr()
        return value

    def _add_secret(self, value: str) -> None:
        self._secrets += (value,)
        self.mask = mask_for(self._secrets, tuple(self.run_as.secrets.values()))
        if self.log:
            self.log.use_mask(self.mask)

    def _log(self) -> Log:
        self.log = self.log or Log(self.mask)
        return self.log

    def _stdout(self, data: bytes) -> None:
        self._write(Stream.OUT, data)

    def _stderr(self, data: bytes) -> None:
        self._write(Stream.ERR, data)

    def _write(self, stream: Stream, data: bytes) -> None:
        log = self._log()
        if len(data) < LARGE_OUTPUT:
            log.write(stream, data)
        else:
            with _large_output_lock:
                log.write(stream, data)
        log.spool.wait_for_room()

    def _clean_up(self) -> None:
        for helper in self.helpers:
            helper.kill()
        self._scratch.remove()

    def _finish_log(self, result: RunResult, heading: str) -> None:
        if self.log:
            self.log.close()
            if result.state is RunState.SUCC and self.job and self.job.fail_on_stderr and self.log.stderr:
                result.state, result.warning, result.what = RunState.ABEND, False, OUTPUT_ON_STDERR
        if result.state is not RunState.SUCC or result.warning:
            self.worker.cause_finder.describe(result, self.assignment, self.job, self._log(), heading)
        result.log = self.worker.log_writer.finish(self)


def _how_it_ended(outcome: Outcome) -> str:
    status = outcome.status
    if outcome.stop_reason == "timeout":
        return "timeout"
    if status >= 0:
        return f"exit {status}"
    with suppress(ValueError):
        return f"signal {signal.Signals(-status).name}"
    return f"signal {-status}"
