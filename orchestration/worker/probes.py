"""Runs probes: the scripts of restart rules and of `command` conditions. They take no slot and make no run."""

import logging
import queue
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from orchestration.models import Rule
from orchestration.operations import rules
from orchestration.operations.owners import Owner, owner_of_rule
from orchestration.worker.guardian.messages import JobRequest

from .jobs.context import WorkerContext
from .jobs.masking import mask_for
from .jobs.process import CannotStart, GuardianDied, Process
from .jobs.variables import command_for

log = logging.getLogger(__name__)
LONGEST_OUTPUT = 4000
CANNOT_RUN = 126  # A shell gives this code for a command that it cannot run.


@dataclass(frozen=True)
class Probe:
    name: str  # No other probe that runs on this worker has it.
    script: str
    shell: str | None
    timeout: float
    owner: Owner
    variables: Mapping[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = ()  # The variables hold these.


class ProbeResult(NamedTuple):
    status: int | None  # This is None if it gave no answer.
    output: str  # This is the end of it, with secrets masked.
    ending: str  # These are words such as "exit 1, on etl-2".


def run_probe(worker: WorkerContext, probe: Probe) -> ProbeResult:
    try:
        run_as = worker.run_as(probe.owner)
    except CannotStart as refusal:
        return ProbeResult(CANNOT_RUN, str(refusal), f"could not start, on {worker.name}")
    output, scratch = bytearray(), run_as.scratch(probe.name)
    mask, where = mask_for(probe.secrets, tuple(run_as.secrets.values())), f"on {worker.name}"

    def collect(data: bytes) -> None:
        output.extend(data)
        del output[: -16 * LONGEST_OUTPUT]  # More is kept than is shown, so that a secret is masked whole.

    def report_survivors(names: str) -> None:
        log.error("The script of %s left processes that cannot be killed: %s", probe.name, names)

    try:
        command, _ = command_for(probe.script, probe.shell, "probe", probe.variables, run_as, scratch)
        request = JobRequest(
            *command,
            timeout=probe.timeout,
            keep_processes=False,
            user=run_as.user,
            hides_processes=run_as.hides_processes,
        )
        outcome = Process(worker.guardians, request).wait(collect, collect, report_survivors)
    except (CannotStart, OSError) as error:
        status = CANNOT_RUN if isinstance(error, CannotStart) else None  # A full disk, say, may pass.
        return ProbeResult(status, mask(str(error)), f"could not start, {where}")
    except GuardianDied:
        return ProbeResult(None, "", f"its guardian was killed, {where}")
    finally:
        scratch.remove()
    text = mask(output.decode(errors="replace").replace("\0", "\ufffd"))[-LONGEST_OUTPUT:].rstrip()
    if outcome.stop_reason == "timeout":
        return ProbeResult(None, text, f"no answer within {probe.timeout:g} s, {where}")
    return ProbeResult(outcome.status, text, f"exit {outcome.status}, {where}")


class Prober:
    """Runs the probes of restart rules. Each gets a thread, so that one that hangs holds up nothing else."""

    def __init__(self, worker: WorkerContext, targets: Collection[str]) -> None:
        self._worker, self._targets = worker, targets
        self._results: queue.SimpleQueue[tuple[Rule, bool, str]] = queue.SimpleQueue()

    def run_rules(self) -> bool:
        """Records the probes that have ended, and moves the due rules on. Returns whether there is more to do."""
        while not self._results.empty():
            rules.probed(*self._results.get())
        return rules.run_due(self._targets, self._start)

    def _start(self, rule: Rule) -> None:
        threading.Thread(target=self._probe, args=(rule, owner_of_rule(rule)), daemon=True).start()

    def _probe(self, rule: Rule, owner: Owner) -> None:
        definition = rule.definition
        probe = Probe(f"probe-{rule.id}", definition.probe or "", definition.shell, rules.PROBE_TIMEOUT, owner)
        result = run_probe(self._worker, probe)
        self._results.put((rule, result.status == 0, f"{result.output}\n[{result.ending}]".lstrip()))
