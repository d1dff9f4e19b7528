"""Finds broken promises.

What ran, when and where is known from the jobs' own records alone. The product's alerts, mails and order states are
only checked against those: nothing that it says excuses a second run of a job that had succeeded.
"""

import json
import re
from collections import defaultdict
from itertools import accumulate, pairwise

from .records import Records
from .workload import (
    CAPACITY,
    END_STATES,
    EXPECTED,
    FAILED,
    OK,
    USE_THE_RESOURCE,
    kind_of,
    on_machine_failure,
    serial_line_of,
)

# A worker has this long to store a result after its job has ended, and to recover after a fault has ended.
SECONDS_TO_STORE = SECONDS_TO_RECOVER = 2
LONGEST_LOCK = 4  # After a lease, the other workers end a silent one's transactions.
HARM_EVERY_WORKSTATION = ("postgres", "up")


class Evidence:
    def __init__(self, orders, records, alerts, mails):
        """`orders` gives each accepted item its order's id, or None if a schedule or a file starts it.

        `records` and `alerts` are the text of those files.
        """
        self.orders, self.records = orders, Records(records)
        sent = [json.loads(line) for line in alerts.split("\n")[:-1]]
        self.announced_lost = {each["run"] for each in sent if each["phase"] == "machine" and each["run"]}
        self.announced_failed = {each["order"] for each in sent if each["final"] and each["phase"] == "run"}
        subjects = {mail["Message-ID"]: mail["Subject"] for mail in mails if "chaos/always-fails" in mail["Subject"]}
        self.mailed = sum(_failures_in(subject) for subject in subjects.values())
        self.failing = [item for item in orders if kind_of(item) == "always-fails"]

    def findings(self):
        """Returns sentences, each of which begins with the kind of fault and a colon."""
        found = []
        for item in self.orders:
            found += [*self._check_stages(item), *self._check_plan(item), *self._check_operator(item)]
        found += self._check_serial_lines()
        if (most := self.most_holders()) > CAPACITY:
            found.append(f"over capacity: {most} jobs used the resource at once, and its capacity is {CAPACITY}")
        found += [f"unnotified: {item}" for item in self.failing if self.orders[item] not in self.announced_failed]
        if self.mailed != len(self.failing):
            found.append(f"unmailed: {len(self.failing)} orders failed for good, and mail told of {self.mailed}")
        return found

    def _check_stages(self, item):
        previous_stage_ended = -1
        for stage in EXPECTED[kind_of(item)]:
            for job, results in stage.items():
                runs = self.records.runs[item][job]
                yield from (f"{kind}: {item} {job}: {runs}" for kind in self._check_reruns(item, job, runs))
                if not runs or runs[-1].result != results[-1]:
                    yield f"stuck: {item} at {job}, after {runs}"
                    return
                if runs[0].first_line < previous_stage_ended:
                    yield f"early: {item} began {job} before the stage before it had ended"
                yield from (f"{kind}: {item} {job}: {runs}" for kind in self._check_tries(item, runs, results))
            previous_stage_ended = max(self.records.runs[item][job][-1].last_line for job in stage)

    def _check_plan(self, item):
        planned = {job for stage in EXPECTED[kind_of(item)] for job in stage}
        for job, runs in self.records.runs[item].items():
            if runs and job not in planned:
                yield f"unplanned: {item} ran {job}"

    def _check_reruns(self, item, job, runs):
        choice = on_machine_failure(kind_of(item), job)
        for earlier, later in pairwise(runs):
            if later.first_line < earlier.last_line:
                yield "overlap"
            if later.began_from < max(earlier.checkpoint, earlier.began_from):
                yield "checkpoint"
            if later.id == earlier.id:
                yield "repeat"
            if earlier.result == FAILED or self._was_killed_by_suspend(item, earlier, later):
                continue
            if earlier.id not in self.announced_lost:
                yield "repeat"
            elif earlier.result == OK and not self._could_lose_its_result(earlier):
                yield "success repeated"
            if choice == "stop" and not self._operator_wrote(item, "restarted", earlier, later):
                yield "unasked"
            if choice == "restart" and later.workstation != earlier.workstation:
                yield "moved"

    def _check_tries(self, item, runs, results):
        failed_tries = {run.try_number for run in runs if run.result == FAILED}
        if len(failed_tries) < results.count(FAILED):
            yield "too few tries"
        killed = {earlier.id for earlier, later in pairwise(runs) if self._was_killed_by_suspend(item, earlier, later)}
        if sum(run.id not in self.announced_lost and run.id not in killed for run in runs) > len(results):
            yield "repeat"

    def _was_killed_by_suspend(self, item, run, next_run):
        is_cut_short = kind_of(item) == "suspend-and-kill" and run.result is None
        return is_cut_short and self._operator_wrote(item, "resumed", run, next_run)

    def _operator_wrote(self, item, word, earlier, later):
        return any(earlier.first_line < line < later.first_line for line in self.records.operator[item][word])

    def _could_lose_its_result(self, run):
        """Whether a fault struck its worker or the database while it ran, or before its result had to be stored."""
        stored_by = self._time_to_have_stored(run)
        return any(
            fault.part in (run.workstation, *HARM_EVERY_WORKSTATION)
            and fault.began_at < stored_by
            and run.started_at < fault.ended_at + SECONDS_TO_RECOVER
            for fault in self.records.faults
        )

    def _time_to_have_stored(self, run):
        """Another worker that is struck in mid-transaction keeps its locks, and the result waits for them."""
        stored_by = run.last_seen_at + SECONDS_TO_STORE
        for fault in self.records.faults:
            if fault.part.startswith("worker-") and fault.began_at < stored_by and run.last_seen_at < fault.ended_at:
                stored_by = max(stored_by, min(fault.ended_at, fault.began_at + LONGEST_LOCK) + SECONDS_TO_STORE)
        return stored_by

    def _check_operator(self, item):
        """The operator writes `cancelled` and `suspended` on seeing that state, and `resumed` before resuming."""
        kind, wrote, runs = kind_of(item), self.records.operator[item], self.records.runs_of(item)
        if kind == "cancel":
            if not wrote["cancelled"]:
                yield f"stuck: {item} was not cancelled"
            elif any(run.last_line > wrote["cancelled"][0] for run in runs):
                yield f"ran while cancelled: {item}: {runs}"
        elif kind.startswith("suspend"):
            if not wrote["resumed"]:
                yield f"stuck: {item} was not suspended"
                return
            (suspended,), (resumed,) = wrote["suspended"], wrote["resumed"]
            went_on = any(run.first_line < resumed for run in self.records.runs[item]["store"])
            if went_on or any(run.first_line < resumed and run.last_line > suspended for run in runs):
                yield f"ran while suspended: {item}: {runs}"

    def _check_serial_lines(self):
        lines = defaultdict(list)
        for item in sorted((item for item in self.orders if kind_of(item) == "serial"), key=self.orders.get):
            if runs := self.records.runs_of(item):
                span = min(run.first_line for run in runs), max(run.last_line for run in runs)
                lines[serial_line_of(item)].append((item, *span))
        for line in lines.values():
            for (ahead, _, ended), (behind, began, _) in pairwise(line):
                if began < ended:
                    yield f"out of turn: {behind} began before {ahead} had ended"

    def most_holders(self):
        """A job counts as using the resource from its first line to its last."""
        changes = [
            change
            for item, jobs in self.records.runs.items()
            for job, runs in jobs.items()
            if (kind_of(item), job) in USE_THE_RESOURCE
            for run in runs
            for change in ((run.first_line, 1), (run.last_line + 0.5, -1))
        ]
        return max(accumulate(step for _, step in sorted(changes)), default=0)

    def figures(self):
        by_job = [runs for jobs in self.records.runs.values() for runs in jobs.values()]
        pairs = [pair for runs in by_job for pair in pairwise(runs)]
        followed = [run for run, _ in pairs if run.id in self.announced_lost and run.result != FAILED]
        last_runs = [runs[-1] for runs in by_job if runs]
        scheduled = sum(kind_of(item) == "schedule" for item in self.orders)
        return {
            "orders submitted": len(self.orders) - scheduled,
            "orders scheduled": scheduled,
            "orders cancelled": sum(len(words["cancelled"]) for words in self.records.operator.values()),
            "orders suspended": sum(len(words["suspended"]) for words in self.records.operator.values()),
            "runs": sum(map(len, by_job)),
            "runs reported lost": len(self.announced_lost),
            "lost, and run again": len(followed),
            "of those, after the job had succeeded": sum(run.result == OK for run in followed),
            "run again from a checkpoint": sum(later.began_from > 0 for _, later in pairs),
            "lost, and taken back": sum(run.id in self.announced_lost and run.result == OK for run in last_runs),
            "most jobs at once on the resource": self.most_holders(),
            "final failures": len(self.failing),
            "final failures mailed": self.mailed,
        }


def check_end_states(orders):
    """Takes the API's list of all orders, children included, once their jobs are done."""
    for order in orders:
        expected = END_STATES.get(order["workflow"].removeprefix("chaos/"), ("finished", "successful"))
        if (order["state"], order["outcome"]) != expected:
            yield f"end state: order {order['id']} of {order['workflow']} is {order['state']}, {order['outcome']}"


def _failures_in(subject):
    digest = re.match(r"([\d,]+) more errors", subject)
    return int(digest[1].replace(",", "")) if digest else 1
