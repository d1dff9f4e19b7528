"""Reads the file that the jobs, the operator and the faults append to. The product never writes to it.

TIME job ITEM JOB RUN WORKSTATION start CHECKPOINT TRY
TIME job ITEM JOB RUN WORKSTATION tick | checkpoint VALUE | ok | failed
TIME operator ITEM cancelled | suspended | resumed | restarted
TIME fault PART began | ended
"""

import math
from collections import defaultdict
from dataclasses import dataclass

from .workload import FAILED, OK


@dataclass
class Run:
    id: int
    workstation: str
    first_line: int
    last_line: int
    started_at: float
    last_seen_at: float
    began_from: int  # The checkpoint that it was given.
    try_number: int
    checkpoint: int = 0  # The last one that the product confirmed to it.
    result: str | None = None


@dataclass
class Fault:
    part: str
    began_at: float
    ended_at: float = math.inf


class Records:
    def __init__(self, text):
        self.runs = defaultdict(lambda: defaultdict(list))  # By item and job, in the sequence of their starts.
        self.operator = defaultdict(lambda: defaultdict(list))  # The numbers of the lines, by item and word.
        self.faults = []
        self._runs_by_id, self._last_faults = {}, {}
        for line, record in enumerate(text.split("\n")[:-1]):  # The last line may be half written.
            time, writer, *words = record.split()
            at = float(time.replace(",", "."))  # Bash writes the locale's decimal mark.
            if writer == "job":
                self._add_to_run(line, at, *words)
            elif writer == "operator":
                self.operator[words[0]][words[1]].append(line)
            else:
                self._add_to_fault(at, *words)

    def _add_to_run(self, line, at, item, job, run_id, workstation, word, *values):
        if word == "start":
            self._runs_by_id[run_id] = Run(int(run_id), workstation, line, line, at, at, *map(int, values))
            self.runs[item][job].append(self._runs_by_id[run_id])
        run = self._runs_by_id[run_id]
        run.last_line, run.last_seen_at = line, at
        if word == "checkpoint":
            run.checkpoint = int(values[0])
        elif word in (OK, FAILED):
            run.result = word

    def _add_to_fault(self, at, part, word):
        if word == "began":
            self._last_faults[part] = Fault(part, at)
            self.faults.append(self._last_faults[part])
        else:
            self._last_faults[part].ended_at = at

    def runs_of(self, item):
        return [run for runs in self.runs[item].values() for run in runs]
