"""Is the forecast right? It really runs short nights, and compares what was said with what happened.

`python -m benchmarks.nights LANES SEED` runs fewer nights, or other ones. A night of about two minutes stands for eight
hours. Each lane is an installation with 200 workflows of its own, and runs three nights one after the other. The jobs
sleep, so the lanes can run side by side.
"""

import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from statistics import median

from .harness import SET_UPS, Harness, p95, report

SEED = 20270102  # The forecast was developed with the seeds 1 and 2.
LANES, NIGHTS_OF_LANES = 10, (("calm", "failures", "resumes"), ("failures", "failures", "calm"))
LINES, WORKFLOWS_A_LINE = 25, 8
SLOTS, RESOURCES, CAPACITY = 22, 4, 2
NIGHT, FIRST_START, LAST_START = 128, 6, 64  # seconds
NOISE, ERROR_OF_USUALLY = 0.12, 0.1  # These are the sigmas of log-normal factors.
FAILURES, OVERRUNS, RESUMES = 8, 4, 12  # These are for each night of their kind.
A_LITTLE = 0.04 * NIGHT
RESUME_WARNING = 15 / (8 * 60) * NIGHT


@dataclass
class Flow:
    name: str
    line: int
    start: float
    seconds: list[float]
    after: list["Flow"]
    deadline: float | None = None

    def end_without_queues(self):
        return max([self.start, *(each.end_without_queues() for each in self.after)]) + sum(self.seconds)


def make_flows(rng):
    """A line of business is a small graph of workflows. The last one waits for all loose ends, and has a deadline."""
    flows = []
    for line in range(LINES):
        begins, own = rng.uniform(FIRST_START, LAST_START), []
        for number in range(WORKFLOWS_A_LINE):
            after = rng.sample(own, min(len(own), rng.choice([0, 1, 1, 2])))
            if number == WORKFLOWS_A_LINE - 1:
                after = [each for each in own if not any(each in other.after for other in own)]
            elif number == 3 and flows and rng.random() < 0.3:
                after.append(rng.choice([each for each in flows if not each.after]))
            seconds = [rng.uniform(0.01, 0.045) * NIGHT for _ in range(rng.randint(1, 4))]
            own.append(Flow(f"line{line}/w{number}", line, begins + rng.uniform(0, 5), seconds, after))
        own[-1].deadline = own[-1].end_without_queues() + rng.uniform(0.15, 0.4) * NIGHT
        flows += own
    return flows


def definition_of(flow, rng):
    jobs = {}
    for number, seconds in enumerate(flow.seconds):
        job = jobs[f"j{number}"] = {
            "run": f'sleep "$SECONDS_TO_SLEEP"; test "$FAILING" != j{number}',
            "env": {"SECONDS_TO_SLEEP": f"$t{number}", "FAILING": "$failing"},
            "usually": f"{seconds * rng.lognormvariate(0, ERROR_OF_USUALLY):.3f}s",
        }
        if rng.random() < 0.2:
            job["needs"] = f"db{rng.randrange(RESOURCES)}"
    waits = [{"wait": [{"workflow": each.name} for each in flow.after]}] if flow.after else []
    deadline = {"deadline": f"{flow.deadline - flow.start:.3f}s"} if flow.deadline else {}
    variables = dict.fromkeys(["failing", *(f"t{number}" for number in range(len(jobs)))], "")
    return {"workflow": flow.name, "variables": variables, "jobs": jobs, "steps": waits + list(jobs), **deadline}


def seconds_of(text):
    return datetime.fromisoformat(text).timestamp()


@dataclass
class Night:
    kind: str
    errors: list[float] = field(default_factory=list)  # Each is a share of the night's length.
    length: float = 0
    leads: list[float | None] = field(default_factory=list)  # There is one for each missed deadline.
    false_alarms: list[str] = field(default_factory=list)  # These are the texts of warnings whose deadline was met.
    resumes: list[tuple[bool, bool]] = field(default_factory=list)  # Was it before resume_by, and was the deadline met?
    runs: int = 0
    runs_queued: int = 0


class Lane:
    def __init__(self, system, seed, kinds):
        self.system, self.rng, self.kinds = system, random.Random(seed), kinds
        self.flows = make_flows(self.rng)
        documents = [{"resource": f"db{number}", "capacity": CAPACITY} for number in range(RESOURCES)]
        documents += [definition_of(flow, self.rng) for flow in self.flows]
        system.apply("\n---\n".join(map(json.dumps, documents)))

    def run(self):
        return [self.run_night(kind, date(2020, 1, 1) + timedelta(days=n)) for n, kind in enumerate(self.kinds)]

    def run_night(self, kind, day):
        night, began = Night(kind), time.time()
        failing = self.choose_failures(kind)
        orders = [self.order_of(flow, day, began, flow.name in failing) for flow in self.flows]
        for order in self.rng.sample(orders, OVERRUNS) if kind == "failures" else ():
            order["variables"]["t0"] = f"{float(order['variables']['t0']) * self.rng.uniform(3, 8):.3f}"
        ids = self.system.api("/orders/batch", {"orders": orders})["ids"]
        expected = {row["order"]: seconds_of(row["expected_end"]) for row in self.system.items(f"/plan?date={day}")}
        probes = self.operate(failing, kind)
        rows = {row["order"]: row for row in self.system.items(f"/plan?date={day}")}
        ends = {order["id"]: seconds_of(order["ended_at"]) for order in self.system.items(f"/orders?order_date={day}")}
        night.length = max(ends.values()) - began - FIRST_START
        night.errors = [abs(expected[id] - ends[id]) / night.length for id in ids]
        deadlines = {id: began + flow.deadline for id, flow in zip(ids, self.flows, strict=True) if flow.deadline}
        self.judge_warnings(night, deadlines, ends)
        for before, held_up in probes:
            at_stake = [id for id in deadlines if rows[id]["workflow"] in held_up]
            night.resumes.append((before, all(ends[id] <= deadlines[id] for id in at_stake)))
        for run in self.system.items(f"/runs?since={datetime.fromtimestamp(began, UTC):%FT%TZ}"):
            night.runs += 1
            night.runs_queued += seconds_of(run["started_at"]) - seconds_of(run["created_at"]) > 0.2
        return night

    def choose_failures(self, kind):
        """Returns what to do about each workflow's failure: the time that its repair takes, or when to resume it."""
        if kind == "failures":
            return {flow.name: self.rng.uniform(0.02, 0.4) * NIGHT for flow in self.rng.sample(self.flows, FAILURES)}
        if kind == "calm":
            return {}
        # No two of these lead to the same deadline, so each deadline tells of one resume.
        shared = {each.name for flow in self.flows for each in flow.after if each.line != flow.line}
        lines = self.rng.sample(range(LINES), RESUMES)
        chosen = [self.rng.choice([f for f in self.flows if f.line == n and f.name not in shared]) for n in lines]
        return {flow.name: A_LITTLE if number % 2 else -A_LITTLE for number, flow in enumerate(chosen)}

    def order_of(self, flow, day, began, fails):
        noisy = (seconds * self.rng.lognormvariate(0, NOISE) for seconds in flow.seconds)
        variables = {f"t{number}": f"{seconds:.3f}" for number, seconds in enumerate(noisy)}
        variables["failing"] = f"j{self.rng.randrange(len(flow.seconds))}" if fails else ""
        start_at = datetime.fromtimestamp(began + flow.start, UTC).isoformat()
        return {"workflow": flow.name, "order_date": str(day), "start_at": start_at, "variables": variables}

    def operate(self, failing, kind):
        """Resumes each failure when its time has come, until the night is over."""
        probes, looked_at, due = [], 0, {}
        while True:
            if time.time() - looked_at > 1:
                looked_at, counts = time.time(), self.system.api("/orders/counts")
                if not any(counts[state] for state in ("pending", "waiting", "running", "failed")):
                    return probes
                for order in self.system.items("/orders?state=failed") if counts["failed"] else ():
                    due[order["id"]] = self.plan_resume(order, failing[order["workflow"]], kind)
            for id, (moment, probe) in list(due.items()):
                if moment <= time.time():
                    # A resume that was meant to come before resume_by tells nothing if the failure came after it.
                    probes += [probe] if probe and time.time() - moment < A_LITTLE / 2 else []
                    self.system.api(f"/orders/{id}/resume", {"variables": {"failing": ""}})
                    del due[id]
            time.sleep(0.1)

    def plan_resume(self, order, seconds, kind):
        if kind == "failures":
            return seconds_of(order["changed_at"]) + seconds, None
        found = self.system.api(f"/orders/{order['id']}")
        if not found["resume_by"]:
            return time.time() + 2, None  # The next look finds it.
        return seconds_of(found["resume_by"]) + seconds, (seconds < 0, [order["workflow"], *found["holds_up"]])

    def judge_warnings(self, night, deadlines, ends):
        raised = self.system.items("/notifications?type=error")
        warned = {each["order"]: each for each in raised if "at risk" in each["title"]}
        for id, deadline in deadlines.items():
            if ends[id] > deadline:
                lead = deadline - seconds_of(warned[id]["at"]) if id in warned else 0
                night.leads.append(lead if lead > 0 else None)
            elif id in warned:
                night.false_alarms.append(warned[id]["text"])


def report_warnings(title, nights):
    leads = [lead for night in nights for lead in night.leads]
    announced, false = [lead for lead in leads if lead], [text for night in nights for text in night.false_alarms]
    note = f"{len(announced)} of {len(leads)}, among {LINES * len(nights)} deadlines"
    report(f"{title}: missed deadlines announced before", 100 * len(announced) / len(leads), "%", note)
    report(f"{title}: median lead", median(announced), "s", f"{median(announced) / NIGHT:.0%} of a night")
    alarms, asked = len(false) + len(announced), sum("without a resume by" in text for text in false)
    note = f"{len(false)} of {alarms}; {asked} of them had asked for a resume, which then came"
    report(f"{title}: warnings whose deadline was met", 100 * len(false) / alarms, "%", note)


def main(harness, lanes=LANES, seed=SEED):
    with ExitStack() as stack:
        settings = {"ORCHMON_RESUME_WARNING_SECONDS": str(RESUME_WARNING)}
        systems = [stack.enter_context(harness.system(SET_UPS[n // 2 % 2], SLOTS, **settings)) for n in range(lanes)]
        all_lanes = [Lane(system, f"{seed} {n}", NIGHTS_OF_LANES[n % 2]) for n, system in enumerate(systems)]
        with ThreadPoolExecutor(lanes) as pool:
            nights = [night for found in pool.map(Lane.run, all_lanes) for night in found]
    queued = sum(night.runs_queued for night in nights) / sum(night.runs for night in nights)
    note = f"{sum(night.runs for night in nights):,} runs, of which {queued:.0%} queued for a slot"
    report(f"{len(nights)} nights from the seed {seed}: median length", median(n.length for n in nights), "s", note)
    for title, some in (("by `usually`", nights[::3]), ("by history", nights[2::3])):
        errors = [100 * error for night in some if night.kind == "calm" for error in night.errors]
        note = f"of the night; 95th percentile {p95(errors):.1f}%"
        report(f"calm nights, {title}: median error of the expected ends", median(errors), "%", note)
    report_warnings("calm nights and those with failures", [night for night in nights if night.kind != "resumes"])
    report_warnings("all nights", nights)
    for before, words in ((True, "before resume_by: deadline met"), (False, "after resume_by: deadline missed")):
        right = [met == before for night in nights for was_before, met in night.resumes if was_before == before]
        note = f"{sum(right)} of {len(right)}"
        report(f"resumed {A_LITTLE / NIGHT:.0%} of a night {words}", 100 * sum(right) / len(right), "%", note)


if __name__ == "__main__":
    with Harness() as own_harness:
        main(own_harness, *map(int, sys.argv[1:]))
