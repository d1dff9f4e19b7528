"""The plan at size: 5,000 workflows with 50,000 jobs still to run today, and ten times that."""

import random
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from statistics import median
from time import perf_counter, process_time

from tests.support.waiting import until

from .harness import ROOT, SET_UPS, SignedInClient, count, p95, process_tree, report, submit, timed
from .speed import burst

WORKFLOWS, JOBS, WORKFLOWS_A_LINE = 5000, 10, 20
ROUNDS, ORDERS, WATCH_FOR, CROWD = 5, 3000, 40, 100_000


def documents(workflows):
    """The business day has just begun, and the starts spread over 16 hours. Slots and resources are scarce at times."""
    rng, begins = random.Random(1), datetime.now(UTC).replace(second=0) - timedelta(minutes=5)
    yield {"calendar": "shop", "timezone": "UTC", "weekdays": "mon-sun", "day_starts": f"{begins:%H:%M}"}
    resources = workflows // 100
    yield from ({"resource": f"db{number}", "capacity": 3} for number in range(resources))
    for number in range(workflows):
        line, place = divmod(number, WORKFLOWS_A_LINE)
        if place == 0:
            line_begins = begins + timedelta(hours=rng.uniform(1, 16))
        start = line_begins + timedelta(minutes=rng.uniform(0, 30))
        jobs = {f"j{each}": {"run": "true", "usually": f"{rng.randint(10, 200)}s"} for each in range(JOBS)}
        jobs["j3"]["needs"] = f"db{rng.randrange(resources)}"
        awaited = [{"workflow": f"line{line}/w{each}"} for each in rng.sample(range(place), min(place, 2))]
        steps = [{"wait": awaited}] * bool(awaited) + list(jobs)
        keys = {"calendar": "shop", "workstation": "big", "schedule": {"cron": f"{start.minute} {start.hour} * * *"}}
        if place == WORKFLOWS_A_LINE - 1:
            keys["deadline"] = f"{line_begins + timedelta(hours=rng.uniform(3, 7)):%H:%M}"
        yield {"workflow": f"line{line}/w{place}", "jobs": jobs, "steps": steps, **keys}


def store(workflows):
    """Stores the definitions without the checks of `apply`, which are not what is measured."""
    from django.utils import timezone

    from orchestration import language, models

    for kind, table in models.TABLES.items():
        data = [language.restore(each).written() for each in documents(workflows) if next(iter(each)) == kind]
        versions = [models.Version(kind=kind, name=each[kind], number=1, source="", data=each) for each in data]
        models.Version.objects.bulk_create(versions, 500)
        stored = models.Version.objects.filter(kind=kind).values_list("id", "name")
        table.objects.bulk_create([table(name=name, version_id=id) for id, name in stored], 500)
    times = dict.fromkeys(("started_at", "seen_at", "lease_until"), timezone.now() + timedelta(days=1))
    models.Workstation.objects.create(name="big", pools=[], slots=workflows // 45, state="online", **times)


def time_forecasts(title, workflows):
    """Runs in a process of its own. The last line that it prints is the CPU time of a forecast."""
    from orchestration.queries.plan.snapshots import current_snapshot

    taken = []
    for _ in range(1 + ROUNDS):
        began, cpu_began = perf_counter(), process_time()
        copy = current_snapshot(since=time.time())
        taken.append((perf_counter() - began, process_time() - cpu_began))
    assert sum(bool(outlook.end) for outlook in copy.value.forecast.outlooks) == workflows
    title = f"{title}: forecast of {workflows:,} workflows and {workflows * JOBS:,} jobs"
    wall, cpu = (median(each) for each in zip(*taken[1:], strict=True))
    report(f"{title}, a process's first", taken[0][0], "s", f"{taken[0][1]:.2f} s of CPU")
    report(f"{title}, read, made and stored", wall, "s", f"{cpu:.2f} s of CPU")
    print(cpu)


def in_process(system, *words):
    command = [sys.executable, "-m", "benchmarks.plan", *map(str, words)]
    return subprocess.run(command, env=system.env, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def forecast_alone(harness, set_up, workflows):
    with harness.system(set_up) as system:
        system.end(system.up)
        in_process(system, "store", workflows)
        *lines, cpu = in_process(system, set_up, workflows).splitlines()
    print(*lines, sep="\n", flush=True)
    return float(cpu)


def cpu_seconds(system):
    return sum(sum(process.cpu_times()[:2]) for process in process_tree(system.up))


def beside_the_plan(harness, set_up):
    """Two installations take turns. The second has the 5,000 workflows."""
    with harness.system(set_up) as empty, harness.system(set_up) as full:
        in_process(full, "store", WORKFLOWS)
        pages = SignedInClient(full)
        report(f"{set_up}: the Plan page, a web process's first", timed(lambda: pages.get("/plan/")), "s")
        watch(full, pages, set_up)
        rates = {empty: [], full: []}
        for _ in range(ROUNDS):
            for system, values in rates.items():
                values.append(burst(system, orders=ORDERS))
        before, after = map(median, rates.values())
        report(f"{set_up}: burst beside the 5,000 workflows", after, "jobs/s", f"{after / before:.1%} of none")


def watch(system, pages, set_up):
    """An order a second keeps the forecast out of date, while one person polls the page."""
    system.apply({"workflow": "tick", "jobs": {"a": "true"}, "steps": ["a"]})
    until(
        lambda: any("forecaster" in " ".join(each.cmdline()) for each in process_tree(system.up)), "the forecaster", 60
    )
    (forecaster,) = (each for each in process_tree(system.up) if "forecaster" in " ".join(each.cmdline()))
    times, ages = [], []
    for second in range(-20, WATCH_FOR):  # The first seconds let the forecaster read the definitions.
        if second == 0:
            times, ages, began, cpu_began = [], [], perf_counter(), sum(forecaster.cpu_times()[:2])
        submit(system, "tick", 1)
        times.append(timed(lambda: pages.poll("/plan/?show=all")))
        ages.append(time.time() - datetime.fromisoformat(system.api("/plan?limit=1")["items"][0]["as_of"]).timestamp())
        time.sleep(1)
    share = (sum(forecaster.cpu_times()[:2]) - cpu_began) / (perf_counter() - began)
    report(f"{set_up}: the Plan page", 1000 * median(times), "ms", f"95th percentile {1000 * p95(times):.0f} ms")
    report(f"{set_up}: the oldest forecast that was shown", max(ages), "s")
    memory = forecaster.memory_full_info().pss / 2**20
    report(
        f"{set_up}: the forecaster's process, while the page is open", 100 * share, "%", f"of a core; {memory:.0f} MiB"
    )


def in_a_crowd(harness, set_up):
    """No worker takes the crowd's jobs, so the CPU that the installation uses is that of its periodic work."""
    with harness.system(set_up) as system:
        system.apply({"workflow": "crowd", "workstation": "away", "jobs": {"a": "true"}, "steps": ["a"]})
        system.apply({"workflow": "tick", "jobs": {"a": "true"}, "steps": ["a"]})
        for _ in range(CROWD // 10_000):
            submit(system, "crowd", 10_000)
        until(lambda: count(system, "crowd", "running") == CROWD, "the crowd", 600, every=1)
        for words in ("no deadline anywhere", "a deadline in another workflow"):
            time.sleep(10)
            began, cpu_began = perf_counter(), cpu_seconds(system)
            for _ in range(WATCH_FOR // 2):
                submit(system, "tick", 1)
                time.sleep(1)
            share = (cpu_seconds(system) - cpu_began) / (perf_counter() - began)
            report(f"{set_up}: {CROWD:,} open orders, {words}", 100 * share, "%", "of a core")
            system.apply({"workflow": "due", "deadline": "1h", "jobs": {"a": "true"}, "steps": ["a"]})


def main(harness, set_ups=SET_UPS):
    for set_up in set_ups:
        small, large = (forecast_alone(harness, set_up, size) for size in (WORKFLOWS, 10 * WORKFLOWS))
        report(f"{set_up}: ten times the size takes", large / small, "times", "as much CPU")
        beside_the_plan(harness, set_up)
        in_a_crowd(harness, set_up)


if __name__ == "__main__":
    from orchestration.startup import open_database

    open_database()
    if sys.argv[1] == "store":
        store(int(sys.argv[2]))
    else:
        time_forecasts(sys.argv[1], int(sys.argv[2]))
