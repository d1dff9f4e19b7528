"""Runs the probes of restart rules. Each probe gets a thread, so that one that hangs holds up nothing else."""

import logging
import queue
import threading
from collections.abc import Collection

from orchestration.models import Rule
from orchestration.operations import rules
from orchestration.worker.guardian.messages import JobRequest

from .jobs.context import WorkerContext
from .jobs.masking import mask_for
from .jobs.process import CannotStart, GuardianDied, Process
from .jobs.scratch import Scratch
from .jobs.scripts import command_for

log = logging.getLogger(__name__)
LONGEST_OUTPUT = 4000


class Prober:
    def __init__(self, worker: WorkerContext, targets: Collection[str]) -> None:
        self._worker, self._targets = worker, targets
        self._results: queue.SimpleQueue[tuple[Rule, bool, str]] = queue.SimpleQueue()

    def run_rules(self) -> bool:
        """Records the probes that have ended, and moves the due rules on. Returns whether there is more to do."""
        while not self._results.empty():
            rules.probed(*self._results.get())
        return rules.run_due(self._targets, self._start)

    def _start(self, rule: Rule) -> None:
        threading.Thread(target=lambda: self._results.put((rule, *self._probe(rule))), daemon=True).start()

    def _probe(self, rule: Rule) -> tuple[bool, str]:
        """Returns whether the probe passed, and the end of its output."""
        worker, definition, output = self._worker, rule.definition, bytearray()
        scratch = Scratch(worker.runs_folder, f"probe-{rule.id}")

        def collect(data: bytes) -> None:
            output.extend(data)
            del output[: -16 * LONGEST_OUTPUT]  # More is kept than is shown, so that a secret is masked whole.

        def report_survivors(names: str) -> None:
            log.error("The probe of the rule %s left processes that cannot be killed: %s", rule.name, names)

        try:
            command = command_for(definition.probe or "", definition.shell, "probe", worker.environment, {}, scratch)
            request = JobRequest(*command, timeout=rules.PROBE_TIMEOUT, keep_processes=False)
            outcome = Process(worker.guardians, request).wait(collect, collect, report_survivors)
        except (CannotStart, OSError) as error:
            return False, f"The probe could not start: {error}"
        except GuardianDied:
            return False, f"The probe's guardian was killed, on {worker.name}"
        finally:
            scratch.remove()
        text = mask_for((), tuple(worker.secrets.values()))(output.decode(errors="replace").replace("\0", "\ufffd"))
        timed_out = outcome.stop_reason == "timeout"
        ending = f"no answer within {rules.PROBE_TIMEOUT} s" if timed_out else f"exit {outcome.status}"
        passed = outcome.status == 0 and not timed_out
        return passed, f"{text[-LONGEST_OUTPUT:].rstrip()}\n[{ending}, on {worker.name}]".lstrip()
