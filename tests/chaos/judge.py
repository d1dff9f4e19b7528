"""Finds broken promises in what the jobs wrote and what the operators were sent. It never asks the product."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from .workload import EXPECTED, FAILED, OK, kind_of


@dataclass
class Run:
    id: int
    workstation: str
    first: int  # the line of its start
    last: int  # and its last line
    began_from: int
    kept: int = 0  # its last checkpoint that was confirmed
    result: str | None = None


class Evidence:
    def __init__(self, orders, records, alerts, mails):
        """`orders` gives each accepted item its order's id. `records` and `alerts` are the files' text."""
        self.orders, self.runs = orders, defaultdict(list)
        started = {}
        for line, record in enumerate(records.splitlines()):
            item, job, number, workstation, word, *value = record.split()
            if word == "start":
                started[number] = Run(int(number), workstation, line, line, int(value[0]))
                self.runs[item, job].append(started[number])
            run = started[number]
            run.last = line
            run.kept = int(value[0]) if word == "kept" else run.kept
            run.result = word if word in (OK, FAILED) else run.result
        told = [json.loads(line) for line in alerts.split("\n")[:-1]]
        self.lost = {each["run"] for each in told if each["phase"] == "machine" and each["run"]}
        self.told_of = {each["order"] for each in told if each["final"] and each["phase"] == "run"}
        subjects = {mail["Message-ID"]: mail["Subject"] for mail in mails if "chaos/doomed" in mail["Subject"]}
        self.mailed = sum(_failures_in(subject) for subject in subjects.values())
        self.doomed = [item for item in orders if kind_of(item) == "doomed"]

    def findings(self):
        """Sentences, each beginning with the kind of fault."""
        found = [each for item in self.orders for each in self._of_order(item)]
        found += [f"unnotified: {item}" for item in self.doomed if self.orders[item] not in self.told_of]
        if self.mailed != len(self.doomed):
            found.append(f"unmailed: {len(self.doomed)} orders failed for good, and mail told of {self.mailed}")
        return found

    def _of_order(self, item):
        ready_at = -1
        for stage in EXPECTED[kind_of(item)]:
            for job, results in stage.items():
                runs = self.runs[item, job]
                if not runs or runs[-1].result != results[-1]:
                    yield f"stuck: {item} at {job}, after {runs}"
                    return
                if runs[0].first < ready_at:
                    yield f"early: {item} began {job} before the stage before it had ended"
                yield from (f"{kind}: {item} {job}: {runs}" for kind in self._of_job(runs, results))
            ready_at = max(self.runs[item, job][-1].last for job in stage)

    def _of_job(self, runs, results):
        for earlier, later in pairwise(runs):
            if later.first < earlier.last:
                yield "overlap"
            if later.id == earlier.id or (earlier.result != FAILED and earlier.id not in self.lost):
                yield "repeat"
            if later.began_from < max(earlier.kept, earlier.began_from):
                yield "checkpoint"
        if sum(run.id not in self.lost for run in runs) > len(results):
            yield "repeat"

    def figures(self):
        runs = [run for each in self.runs.values() for run in each]
        pairs = [pair for each in self.runs.values() for pair in pairwise(each)]
        followed = {earlier.id for earlier, _ in pairs if earlier.result != FAILED}
        return {
            "orders": len(self.orders),
            "runs": len(runs),
            "runs reported lost": len(self.lost),
            "lost, and run again": len(followed),
            "of those, from a checkpoint": sum(later.began_from > 0 for _, later in pairs),
            "lost, and taken back": sum(run.id in self.lost - followed and run.result == OK for run in runs),
            "final failures": len(self.doomed),
            "final failures mailed": self.mailed,
        }


def _failures_in(subject):
    digest = re.match(r"([\d,]+) more errors", subject)
    return int(digest[1].replace(",", "")) if digest else 1
