"""The workflows, and what their jobs must do. Every job appends lines to one file, which `records.py` describes.

An item, such as `fork-17`, names one order. Its first part is the name of its workflow.
"""

from datetime import UTC, date, datetime
from itertools import count

OK, FAILED = "ok", "failed"
PARTS, SERIAL_LINES = ("a", "b", "c"), 4
LONG = [{"long": [OK]}, {"store": [OK]}]
HELD = [{"hold": [OK]}, {"store": [OK]}]
WAITING_JOBS = ("by-order", "by-job", "by-event", "by-file", "by-command")
# Each workflow is a list of stages. A stage gives the jobs that may run side by side, with the result of each try.
EXPECTED = {
    "retry": [{"fetch": [OK]}, {"flaky": [FAILED, FAILED, OK]}, {"store": [OK]}],
    "fork": [{"split": [OK]}, {"left": [OK], "right": [FAILED, OK]}, {"join": [OK]}],
    "for-each": [{"split": [OK]}, {f"each.{part}": [OK] for part in PARTS}, {"join": [OK]}],
    "stream": [{"fetch": [OK]}, {"left": [OK], "middle": [OK]}, {"join": [OK]}],
    # An item is two orders. Only their waits keep the waiting jobs behind the other order's `fetch`.
    "wait": [{"fetch": [OK]}, {job: [OK] for job in ("deliver", *WAITING_JOBS)}, {"join": [OK]}],
    "serial": [{"fetch": [OK]}, {"store": [OK]}],
    "schedule": [{"fetch": [OK]}],
    # The callee sends once, although a later step of it fails. `join` checks what it returns.
    "call": [{"split": [OK]}, {"send": [OK]}, {"right": [FAILED, OK]}, {"join": [OK]}],
    # Triggers start these: a file, a request that is sent twice, and the success of the order that runs `fetch`.
    "file": [{"fetch": [OK]}],
    "webhook": [{"fetch": [OK]}],
    "followed": [{"fetch": [OK]}, {"store": [OK]}],
    "checkpoint": [{"migrate": [OK]}, {"store": [OK]}],
    "always-fails": [{"broken": [FAILED, FAILED]}],
    "long-failover": LONG,
    "long-restart": LONG,
    "long-stop": LONG,
    "long-in-own-group": LONG,
    "cancel": [{"hold": [None]}],  # It never gets as far as a result.
    "suspend": HELD,
    "suspend-and-kill": HELD,
}
# A job's `on_machine_failure` is `failover`, unless it is listed here.
ON_MACHINE_FAILURE = {("fork", "left"): "restart", ("long-restart", "long"): "restart", ("long-stop", "long"): "stop"}
END_STATES = {"always-fails": ("failed", None), "cancel": ("cancelled", "failed")}
SHARES = {
    "wait": 8,
    "call": 8,
    "file": 4,
    "webhook": 2,
    "followed": 4,
    "retry": 19,
    "fork": 15,
    "for-each": 10,
    "stream": 10,
    "serial": 7,
    "checkpoint": 8,
    "always-fails": 5,
}
NEED_AN_OPERATOR = ("cancel", "suspend", "suspend-and-kill")
IN_EVERY_WAVE = ["long-failover", "long-in-own-group", "long-restart", "long-stop", *NEED_AN_OPERATOR]
OPERATORS = "ops@example.com"
RESOURCE, CAPACITY = "chaos-db", 2
# These jobs run under one unit of the resource, which they, a block around a fork, or their workflow needs.
USE_THE_RESOURCE = {("stream", "middle"), ("fork", "left"), ("checkpoint", "migrate"), ("checkpoint", "store")}

SCRIPT = """
ulimit -S -f unlimited  # A full disk may be simulated by a limit on the worker, which its jobs inherit.
cd '{folder}'
say() {{
  echo "$EPOCHREALTIME job $item $ORCHMON_JOB${{part:+.$part}} $ORCHMON_RUN $ORCHMON_WORKSTATION $*" >> records
}}
say start ${{ORCHMON_CHECKPOINT:-0}} $try
{work}
say ok
"""
# A workflow trigger hands on nothing but the date. This is the reverse of `date_of`.
ITEM_FROM_DATE = "item=followed-$((($(date -ud $ORCHMON_ORDER_DATE +%s) - $(date -ud 2000-01-01 +%s)) / 86400))"
FAIL_UNTIL_TRY = "if [ $try -lt {} ]; then say failed; echo 'no luck' >&2; exit 1; fi"
WITH_CHECKPOINTS = """
done=${{ORCHMON_CHECKPOINT:-0}}
while [ $done -lt 3 ]; do
  sleep {seconds}; done=$((done + 1)); orchmon checkpoint $done; say checkpoint $done; echo "$done of 3 are done"
done"""
# A background loop writes the ticks, so that a job shows itself to be alive even while it waits for its worker.
TICKING = "while sleep 0.1; do say tick; done & {}\nkill $!; wait"
# `timeout` puts its command into a process group of its own, and `setsid` into a session of its own.
TICK_IN_OWN_GROUP = "export -f say; timeout 3600 bash -c 'for n in $(seq {}); do say tick; sleep 0.1; done'"
HOLD_IN_OWN_SESSION = """
export -f say; touch started/$item
setsid --fork --wait bash -c 'while [ -e started/$item -a ! -e released/$item ]; do say tick; sleep 0.1; done'"""


def notifications(alerts, shift):
    """New recipients get a new digest window. Otherwise it would double until the verdict had to wait for minutes."""
    mail = {"on": ["error"], "to": [OPERATORS], "cc": [f"shift-{shift}@example.com"], "only_final": True}
    return {"notifications": "general", "mail": mail, "channels": [{"log_file": str(alerts), "on": ["error"]}]}


def workflows(folder, long_seconds):
    """Returns the definitions by the kind of item."""
    work = {
        "flaky": FAIL_UNTIL_TRY.format(3),
        "right": FAIL_UNTIL_TRY.format(2),
        "broken": FAIL_UNTIL_TRY.format(99),
        "migrate": WITH_CHECKPOINTS.format(seconds=0),
        "long": TICKING.format(WITH_CHECKPOINTS.format(seconds=long_seconds / 3)),
        "hold": HOLD_IN_OWN_SESSION,
        "deliver": "touch started/$item",
    }

    def workflow(kind, steps, jobs=None, scripts=None, prelude="", **keys):
        def job(name):
            script = prelude + SCRIPT.format(folder=folder, work=(scripts or work).get(name, ""))
            recovery = {"on_machine_failure": on_machine_failure(kind, name), "attempts": 1000}
            needs = {"needs": RESOURCE} if (kind, name) == ("stream", "middle") else {}
            return {"run": script, "env": {"try": "$try_count"}, "recovery": recovery, **needs}

        variables = {"item": {"required": True}, "line": "", "parts": PARTS}
        definition = {"workflow": f"chaos/{kind}", "variables": variables, "steps": steps, **keys}
        return kind, definition | {"jobs": {name: job(name) for name in jobs or steps}}

    def retry(name, tries):
        return {"retry": [name], "tries": tries, "delays": ["100ms"]}

    fork = {"needs": RESOURCE, "steps": {"fork": {"one": ["left"], "two": [retry("right", 2)]}}}
    for_each = {"for_each": "part", "in": "parts", "steps": ["each"], "max_parallel": 2}
    stream = {
        "fetch": {},
        "left": {"follows": "fetch"},
        "middle": {"follows": "fetch"},
        "never": {"follows": {"job": "fetch", "if": "abend"}},
        "join": {"follows": ["left", "middle"]},
    }
    conditions = [
        {"workflow": "chaos/awaited"},
        {"workflow": "chaos/awaited", "job": "fetch"},
        {"event": "fetched"},
        {"file": f"{folder}/started/$item", "stable": "100ms"},
        {"command": f"test -e '{folder}'/started/$item", "every": "1s"},
    ]
    waiting = {"stream": {job: {"wait": each} for job, each in zip(WAITING_JOBS, conditions, strict=True)}}
    call = {"call": "chaos/callee", "variables": {"item": "$item"}, "returns": "line"}
    receipt = {"send": "orchmon set line sent-$item", "join": '[ "$line" = sent-$item ]', "right": work["right"]}
    on_file = {"file": f"{folder}/inbox/*", "stable": "100ms", "set": "item"}
    on_webhook = {"webhook": "chaos", "secret": "SFTP", "fields": {"item": "item"}, "key": "item"}
    on_success = {"workflow": "chaos/followed"}
    in_own_group = {"long": TICK_IN_OWN_GROUP.format(round(long_seconds * 10))}
    return dict(
        [
            workflow("retry", ["fetch", retry("flaky", 3), "store"], ["fetch", "flaky", "store"]),
            workflow("fork", ["split", fork, "join"], ["split", "left", "right", "join"]),
            workflow("for-each", ["split", for_each, "join"], ["split", "each", "join"]),
            workflow("stream", [{"stream": stream}], stream),
            workflow("awaited", ["fetch", {"post": "fetched"}, "deliver"], ["fetch", "deliver"]),
            workflow("wait", [waiting, "join"], [*WAITING_JOBS, "join"]),
            workflow("serial", ["fetch", "store"], serial="line"),
            workflow("schedule", ["fetch"]),
            workflow("callee", ["send", retry("right", 2)], ["send", "right"], receipt, max_parallel=8),
            workflow("call", ["split", call, "join"], ["split", "join"], receipt, max_parallel=12),
            workflow("file", ["fetch"], prelude="item=${item##*/}", trigger=on_file),
            workflow("webhook", ["fetch"], trigger=on_webhook),
            workflow("followed", ["fetch"]),
            workflow("follower", ["store"], prelude=ITEM_FROM_DATE, trigger=on_success, variables={}),
            workflow("checkpoint", ["migrate", "store"], needs=RESOURCE),
            workflow("always-fails", [retry("broken", 2)], ["broken"]),
            workflow("long-in-own-group", ["long", "store"], scripts=in_own_group),
            *(workflow(f"long-{choice}", ["long", "store"]) for choice in ("failover", "restart", "stop")),
            *(workflow(kind, ["hold", "store"]) for kind in NEED_AN_OPERATOR),
        ]
    )


def schedule(item, seconds_since_1970):
    """Fires at that second, and not again for a year. So each time has an item of its own, which its job writes."""
    at = datetime.fromtimestamp(seconds_since_1970, UTC)
    cron = f"{at.second} {at.minute} {at.hour} {at.day} {at.month} *"
    return {"cron": cron, "timezone": "UTC", "variables": {"item": item}}


def waves(chance, orders, number):
    """Yields lists of items. Each has long jobs, so that every fault finds some running."""
    numbers = count(1)
    for wave in range(number):
        size = orders // number + (wave < orders % number)
        kinds = [*IN_EVERY_WAVE, *chance.choices(list(SHARES), list(SHARES.values()), k=size)][:size]
        yield [f"{kind}-{next(numbers)}" for kind in kinds]


def kind_of(item):
    return item.rpartition("-")[0]


def date_of(item):
    """Each item that waits has a date of its own, so that no other item's order or event can meet its waits."""
    return date.fromordinal(date(2000, 1, 1).toordinal() + int(item.rpartition("-")[2])).isoformat()


def serial_line_of(item):
    return str(int(item.rpartition("-")[2]) % SERIAL_LINES)


def on_machine_failure(kind, job):
    return ON_MACHINE_FAILURE.get((kind, job), "failover")
