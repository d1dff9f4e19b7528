"""Times calendars, waits, triggers, resources, holds, the plan and backfills through pages, the API and commands.

The workflows are chains of ten. Each has a calendar, a schedule, a deadline and a resource, and five open orders.
"""

import json
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from statistics import median

from tests.support.waiting import until

from .harness import SET_UPS, SignedInClient, process_tree, report, timed

SIZES, ORDERS_EACH, SAMPLES = (20, 2000), 5, 3
ONE_JOB = {"jobs": {"a": "true"}, "steps": ["a"]}
# Each feature has its page, its API call and its command.
READS = {
    "workflows": ("/workflows/", "/workflows", "workflows"),
    "one workflow": ("/workflows/team-0/flow-5/", "/definitions/export?name=team-0/flow-5", "export team-0/flow-5"),
    "a calendar's year": ("/calendars/bank/", "/calendars/days?name=bank&year=2030", "calendars bank"),
    "starts": (None, "/starts", "starts"),
    "waiting orders": ("/?state=waiting", "/orders?state=waiting", "orders --state waiting"),
    "one order's waits": ("/orders/2/", "/orders/2/waits", "show 2"),
    "triggers": (None, "/triggers", "triggers"),
    "resources": ("/resources/", "/resources", "resources"),
    "holds": ("/holds/", "/holds", "holds list"),
    "the plan": ("/plan/", "/plan", "plan"),
    "the monitor": ("/", "/orders/counts", None),
    "backfills": ("/backfills/", "/backfills", "backfills list"),
    "the record": ("/audit/", "/audit", "audit"),
}


def name_of(number):
    return f"team-{number // 100}/flow-{number}"


def definitions(size):
    yield {"calendar": "bank", "timezone": "UTC", "weekdays": "mon-sun", "holidays": "DE"}
    for number in range(size):
        first_of_chain = number % 10 == 0
        if first_of_chain:
            yield {"resource": f"db-{number // 10}", "capacity": 2}
            yield {"workflow": f"after/{number}", "trigger": {"workflow": name_of(number)}, **ONE_JOB}
        wait = {"event": "never"} if first_of_chain else {"workflow": name_of(number - 1)}
        yield {
            "workflow": name_of(number),
            "calendar": "bank",
            "deadline": "12h",
            "schedule": {"cron": f"{number % 60} {(datetime.now(UTC).hour + 2) % 24} * * *"},
            "jobs": {"a": {"run": "true", "usually": "5m", "needs": f"db-{number // 10}"}},
            "steps": [{"wait": wait}, "a"],
        }


def writes(system):
    """Returns each action as an API call and as a command. Every call acts on something new."""
    orders, days = count(1), (datetime.now(UTC).date() - timedelta(days=10 * n) for n in count(2))

    def span():
        day = next(days)
        return str(day - timedelta(days=9)), str(day)

    return {
        "post an event": (
            lambda: system.api("/events", {"name": f"event-{next(orders)}"}),
            lambda: system.command("post", f"event-{next(orders)}"),
        ),
        "release an order": (
            lambda: system.api(f"/orders/{next(orders)}/release", {"reason": "timing"}),
            lambda: system.command("release", next(orders), "--reason", "timing"),
        ),
        "hold 100 workflows": (
            lambda: system.api("/holds", {"workflow": "team-0/*", "reason": "timing"}),
            lambda: system.command("hold", "--workflow", "team-0/*", "--reason", "timing"),
        ),
        "backfill ten days": (
            lambda: system.api(
                "/backfills", {"workflow": name_of(0), **dict(zip(("from", "until"), span(), strict=True))}
            ),
            lambda: system.command("backfill", name_of(0), *map("--{}={}".format, ("from", "until"), span())),
        ),
    }


def wait_for_rest(system):
    def cpu_seconds():
        working = (each for each in process_tree(system.up) if "forecaster" not in " ".join(each.cmdline()))
        return sum(sum(each.cpu_times()[:2]) for each in working)

    def is_at_rest():
        before = cpu_seconds()
        time.sleep(1)
        return cpu_seconds() - before < 0.2

    until(is_at_rest, "the worker's rest", 600)


def measure(system, size):
    """Returns milliseconds by feature and interface."""
    text = "\n---\n".join(map(json.dumps, definitions(size)))
    batch = {"orders": [{"workflow": name_of(number)} for number in range(size)] * ORDERS_EACH}
    times = {("apply all", "API"): timed(partial(system.apply, text)) * 1000}
    times["submit all", "API"] = timed(partial(system.api, "/orders/batch", batch)) * 1000
    times["submit all", "until each wait has had its first look"] = timed(partial(wait_for_rest, system)) * 1000
    client, token = SignedInClient(system), {"Authorization": f"Bearer {system.token}"}
    work = {}
    for feature, (page, call, command) in READS.items():
        work[feature, "page"] = page and partial(client.get, page)
        work[feature, "API"] = partial(client.get, f"/api/v1{call}", **token)
        work[feature, "command"] = command and partial(system.command, *command.split())
    over_http = {"ORCHMON_URL": system.url, "ORCHMON_TOKEN": system.token}
    work["waiting orders", "command over HTTP"] = partial(system.command, "orders", **over_http)
    for feature, (call, command) in writes(system).items():
        work[feature, "API"], work[feature, "command"] = call, command
    return times | {key: median(timed(each) for _ in range(SAMPLES)) * 1000 for key, each in work.items() if each}


def main(harness):
    for set_up in SET_UPS:
        by_size = []
        for size in SIZES:
            with harness.system(set_up) as system:
                by_size.append(measure(system, size))
        small, large = by_size
        for (feature, interface), taken in large.items():
            note = f"with {SIZES[0]} workflows: {small[feature, interface]:.0f}"
            report(f"{set_up}, {SIZES[1]:,} workflows: {feature}, {interface}", taken, "ms", note)
