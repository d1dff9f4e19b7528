"""Restart rules on a worker. Each probe gets a thread, so that a hanging one holds up nothing else."""

import queue
import shutil
import threading
from collections.abc import Collection
from pathlib import Path

from orchestration.models import Rule
from orchestration.operations import rules

from .jobs.context import WorkerContext
from .jobs.masking import mask_for
from .jobs.process import Process

LONGEST_OUTPUT = 4000


class Prober:
    def __init__(self, worker: WorkerContext, targets: Collection[str]) -> None:
        self._worker, self._targets = worker, targets
        self._results: queue.SimpleQueue[tuple[Rule, bool, str]] = queue.SimpleQueue()

    def run_rules(self) -> bool:
        while not self._results.empty():
            rules.probed(*self._results.get())
        return rules.run_due(self._targets, self._start)

    def _start(self, rule: Rule) -> None:
        threading.Thread(target=lambda: self._results.put((rule, *self._probe(rule))), daemon=True).start()

    def _probe(self, rule: Rule) -> tuple[bool, str]:
        worker, output, folder = self._worker, bytearray(), self._worker.folder / "runs" / f"probe-{rule.id}"

        def keep(data: bytes) -> None:
            output.extend(data)
            del output[: -16 * LONGEST_OUTPUT]

        def scratch() -> Path:
            folder.mkdir(parents=True, exist_ok=True)
            return folder

        try:
            process = Process(rule.definition.probe or "", "probe", worker.environment, worker.guardian, scratch)
            status = process.wait(keep, keep, rules.PROBE_TIMEOUT)
        except OSError as error:
            return False, f"The probe could not start: {error}"
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        text = mask_for((), tuple(worker.secrets.values()))(output.decode(errors="replace").replace("\0", "\ufffd"))
        ending = f"no answer within {rules.PROBE_TIMEOUT} s" if process.timed_out else f"exit {status}"
        return status == 0, f"{text[-LONGEST_OUTPUT:].rstrip()}\n[{ending}, on {worker.name}]".lstrip()
