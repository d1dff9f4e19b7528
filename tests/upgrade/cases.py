"""The orders that a recording leaves open, and what must become of each after an upgrade.

Every job writes its name to the file `trace` in the worker's folder. Jobs fail or hang until the file `mended` is
there, which the tests make when they have upgraded.
"""

from dataclasses import dataclass, field

TRACE = 'echo "$ORCHMON_ORDER $ORCHMON_JOB" >> trace\n'
ODD_TEXT = "tab\t back\\slash \\N 'é' \"🙂\" <b>"
SOON = 90  # After these seconds a delay is over. That is after the recording has ended, and before any test.

FAILS = 'test -e mended || { echo "working on it"; echo "ERROR: the $ORCHMON_JOB server is down" >&2; exit 7; }'
HANGS = "test -e mended || { echo started; orchmon progress 40 copying; sleep 600; }"
FAILS_FIRST = 'test -n "$ORCHMON_RESTART" || { echo "ERROR: 12 rows are locked in $ORCHMON_JOB" >&2; exit 3; }'
RESTARTS_FROM_CHECKPOINT = """\
test -e mended || { orchmon checkpoint 'row 500 é'; %s; }
test "$ORCHMON_CHECKPOINT" = 'row 500 é'
test "$FILE" = before
"""
ACTIVE = {"FILE": {"from": "test -e mended && echo after || echo before"}}

JOBS = {
    "a": "true",
    "b": "true",
    "z": "true",
    "fails": FAILS,
    "hangs": HANGS,
    "item": f'case "$item" in bad*) {FAILS};; slow*) {HANGS};; esac',
    "chosen": f'case "$mode" in bad) {FAILS};; slow) {HANGS};; esac',
}


@dataclass
class Case:
    name: str
    steps: list
    state: str  # The order's state in the recording.
    runs: str  # The jobs that it and its children run after the upgrade. A `|` between them allows any sequence.
    jobs: dict = field(default_factory=dict)  # Further jobs, as scripts or with keys.
    keys: dict = field(default_factory=dict)  # Further keys of the workflow.
    submit: dict = field(default_factory=dict)
    behind: str = ""  # The case whose workflow this order is submitted to.
    hanging: int = 0  # How many of its jobs hang.
    failed: int = 0  # How many of its children have failed.
    before: tuple = ()  # What an operator does before the upgrade: an action and its options.
    after: tuple = ("resume", {})  # What an operator does after it, whenever the order or a child has stopped.
    end: str = "finished successful"


def _with_recovery(script, **recovery):
    return {"job": {"run": script, "recovery": recovery}}


def _mode(mode):
    return {"variables": {"mode": mode}}


AROUND = ["a", "job", "z"]
CHECKPOINTED = {"run": RESTARTS_FROM_CHECKPOINT % "exit 4", "env": ACTIVE}
CHECKPOINTED_HANGS = {"run": RESTARTS_FROM_CHECKPOINT % HANGS, "env": ACTIVE}
MODE = {"variables": {"mode": "good"}}
LINES = {"variables": {"mode": "good", "partner": "x"}, "serial": "partner"}
NOBODY = ()  # The order must go on by itself.
CANCELLED = "cancelled failed"

# fmt: off
FINAL = [
    Case("finished", ["job", {"if": 'count == "5"', "then": ["a"], "else": ["b"]}], "finished", "",
         {"job": 'printf "%s\\n\\033[31mred\\033[0m\\n" "$text"; seq 3000; echo note >&2; orchmon set count 5'},
         {"variables": {"text": "", "count": 0}}, {"variables": {"text": ODD_TEXT}, "key": "k-1", "reason": ODD_TEXT}),
    Case("finished-failed", [{"finish": "failed", "message": "Nothing came"}], "finished", "", end="finished failed"),
    Case("caught", [{"try": ["fails"], "catch": ["b"]}], "finished", ""),
    Case("continued", AROUND, "finished", "", _with_recovery(FAILS, on_failure="continue", after="b")),
    Case("recovered", AROUND, "finished", "", _with_recovery(FAILS_FIRST, on_failure="restart")),
    Case("warned", ["job"], "finished", "", {"job": {"run": "exit 2", "return_codes": {"warning": 2}}}),
    Case("branch-left", [{"try": [{"fork": {"x": ["fails"], "y": ["a"]}, "join_if_failed": True}], "catch": []}],
         "finished", ""),
    Case("confirmed", ["fails", "z"], "finished", "", before=("confirm", {"reason": "booked by hand"})),
    Case("rerun", ["job"], "finished", "", {"job": FAILS_FIRST}, before=("rerun", {"reason": "once more"})),
    Case("skipped", ["fails", "z"], "finished", "", keys=MODE, before=("resume", {"skip": True, **_mode("other")})),
    Case("cancelled", ["fails"], "cancelled", "", before=("cancel", {"reason": "not needed"}), end=CANCELLED),
    Case("cancelled-running", ["hangs"], "cancelled", "", hanging=1, before=("cancel", {}), end=CANCELLED),
    Case("resubmitted", ["a"], "finished", "", before=("resubmit", {"reason": "again"})),
]

# The worker is killed and started again while these hang.
LOST = [
    Case("lost", AROUND, "failed", "job z", {"job": CHECKPOINTED_HANGS}, hanging=1),
]

OPEN = [
    Case("failed", AROUND, "failed", "job z", {"job": CHECKPOINTED}),
    Case("failed-to-confirm", ["fails", "z"], "failed", "z", after=("confirm", {})),
    Case("failed-to-rerun", ["fails", "z"], "failed", "fails z", after=("rerun", {})),
    Case("failed-to-cancel", ["fails", "z"], "failed", "", after=("cancel", {}), end=CANCELLED),
    Case("failed-launch", AROUND, "failed", "job z", {"job": {"run": "true", "env": {"X": {"from": FAILS}}}}),
    Case("failed-recovery", AROUND, "failed", "job z", _with_recovery(FAILS, on_failure="restart", after="fails")),
    Case("failed-step", ["a", {"fail": "No file came"}, "z"], "failed", "z", after=("resume", {"skip": True})),
    Case("failed-retry", [{"retry": ["a", "fails"], "tries": 2}, "z"], "failed", "fails z"),
    Case("failed-catch", [{"try": [{"fail": "x"}], "catch": ["fails", "b"]}, "z"], "failed", "fails b z"),
    Case("failed-disabling", AROUND, "failed", "job z", _with_recovery(FAILS, on_failure="disable")),
    Case("old-version", ["fails", "a"], "failed", "fails a"),
    Case("large-variable", ["fails", "job"], "failed", "fails job", {"job": 'test "$(wc -c < "$big_FILE")" = 40000'},
         {"variables": {"big": ""}}, {"variables": {"big": "x" * 40000}}),
    Case("suspended", ["fails", "z"], "suspended", "fails z", before=("suspend", {"reason": "ERP is down"})),
    Case("suspended-killed", ["hangs", "z"], "suspended", "hangs z", hanging=1, before=("suspend", {"kill": True})),
    Case("suspended-family", [{"fork": {"x": ["hangs"], "y": ["a"]}}, "z"], "suspended", "hangs z", hanging=1,
         before=("suspend", {"kill": True})),
    Case("being-suspended", ["hangs", "z"], "running", "hangs z", hanging=1, before=("suspend", {"reason": "soon"})),
    Case("being-cancelled", ["job", "z"], "running", "", {"job": {"run": f"trap '' TERM; {HANGS}", "grace": "1h"}},
         hanging=1, before=("cancel", {}), after=NOBODY, end=CANCELLED),
    Case("being-cancelled-gently", ["hangs", "z"], "running", "", hanging=1, before=("cancel", {"kill": False}),
         after=NOBODY, end=CANCELLED),
    Case("running", AROUND, "running", "job z", {"job": HANGS}, hanging=1),
    Case("running-restarts", AROUND, "running", "job z",
         {"job": CHECKPOINTED_HANGS | {"recovery": {"on_machine_failure": "restart"}}}, hanging=1, after=NOBODY),
    Case("running-recovery", AROUND, "running", "job z", _with_recovery(FAILS, on_failure="restart", after="hangs"),
         hanging=1),
    Case("absent-pool", AROUND, "running", "job z", {"job": {"run": "true", "workstation": "absent"}}, after=NOBODY),
    Case("held", ["job", "z"], "waiting", "job z", {"job": {"run": "true", "workstation": "absent"}},
         before=("disable", {"reason": "audit"}), after=NOBODY),
    Case("far-future", ["a"], "pending", "", submit={"start_at": "2999-01-01T00:00:00Z"}, after=("cancel", {}),
         end=CANCELLED),
    Case("serial", ["chosen", "z"], "failed", "chosen z", keys=LINES, submit=_mode("bad")),
    Case("serial-second", [], "waiting", "chosen z", behind="serial", after=NOBODY),
    Case("serial-third", [], "waiting", "chosen z", behind="serial", after=NOBODY),
    Case("parallel", ["chosen", "z"], "running", "chosen z", keys=MODE | {"max_parallel": 1}, submit=_mode("slow"),
         hanging=1),
    Case("parallel-second", [], "waiting", "chosen z", behind="parallel", after=NOBODY),
    Case("parallel-third", [], "waiting", "chosen z", behind="parallel", after=NOBODY),
    Case("fork", [{"fork": {"x": ["a"], "y": ["fails", "b"], "w": ["hangs"]}}, "z"], "waiting", "fails|b|hangs|z",
         hanging=1, failed=1),
    Case("for-each", [{"for_each": "item", "in": "items", "steps": ["item"], "max_parallel": 1}, "z"], "waiting",
         "item item item item z", keys={"variables": {"items": ["one", "bad", "slow", "two", "three"]}}, hanging=1,
         failed=1),
    Case("nested", [{"for_each": "shop", "in": "shops", "max_parallel": 2, "steps": [
            {"for_each": "item", "in": "items", "steps": ["item"], "max_parallel": 1}, "b"]}, "z"],
         "waiting", "|".join(["item"] * 10 + ["b"] * 3 + ["z"]),
         keys={"variables": {"shops": ["oslo", "rome", "bern"], "items": ["one", "bad", "slow", "two"]}}, hanging=2,
         failed=2),
    Case("stream-running", [{"stream": {"a": {}, "hangs": {"follows": "a"}, "b": {"follows": "hangs"}}}, "z"],
         "running", "hangs b z", hanging=1),
    Case("stream-failed", [{"stream": {"a": {}, "job": {"follows": {"job": "a", "if": "abend"}},
                                       "fails": {"follows": "a"}, "b": {"follows": "fails"}}}, "z"],
         "failed", "fails b z", {"job": "true"}),
    Case("by-signature", ["job", "z"], "failed", "job z", {"job": FAILS_FIRST}, after=NOBODY),
    Case("by-text", ["ledger", "z"], "failed", "ledger z", {"ledger": FAILS_FIRST}, after=NOBODY),
    Case("by-paused-rule", ["stock", "z"], "failed", "stock z", {"stock": FAILS_FIRST}, after=NOBODY),
]

# These wait for a time, so they are submitted last.
TIMED = [
    Case("pending", ["a", "z"], "pending", "a z", after=NOBODY),
    Case("pending-disabled", ["a", "z"], "pending", "a z", before=("disable", {}), after=NOBODY),
    Case("rerun-delay", AROUND, "waiting", "job z",
         {"job": CHECKPOINTED | {"recovery": {"on_failure": "restart", "every": f"{SOON}s"}}}, after=NOBODY),
    Case("retry-delay", [{"retry": ["a", "job"], "tries": 3, "delays": [f"{SOON}s"]}, "z"], "waiting", "a job z",
         {"job": {"run": 'test "$TRY" = 2', "env": {"TRY": "$try_count"}}}, after=NOBODY),
    Case("deadline", ["fails", "z"], "failed", "fails z", keys={"deadline": f"{SOON}s"}),
]

# Only 0.1.0 stores these definitions with this meaning. They must keep it.
ONLY_0_1_0 = [
    Case("no-pipefail", ["fails", "job", "z"], "failed", "fails job z", {"job": "false | cat"}),
    Case("leaves-a-process", ["fails", "job", "z"], "failed", "fails job z", {"job": "sleep 600 &"}),
    Case("bare-deadline", ["fails", "z"], "failed", "fails z", keys={"deadline": "0700"}),
]
# fmt: on

SCHEDULES = {"minutely": {"cron": "* * * * *", "timezone": "Europe/Oslo", "variables": {"mode": "planned"}}}
SCHEDULES_ONLY_0_1_0 = {
    "step-of-90": {"cron": "*/90 * * * * *", "timezone": "UTC"},
    "zone-est": {"cron": "* * * * *", "timezone": "EST"},
}


def definition(name, steps, jobs=None, **keys):
    """The workflow has the jobs that its steps name, each of which writes to the trace first."""
    jobs = jobs or {}
    named = {job: keys for job, keys in JOBS.items() if repr(job) in repr([steps, jobs])} | jobs
    in_full = {job: keys if isinstance(keys, dict) else {"run": keys} for job, keys in named.items()}
    traced = {job: keys | {"run": TRACE + keys["run"]} for job, keys in in_full.items()}
    return {"workflow": f"old/{name}", "jobs": traced, "steps": steps, **keys}
