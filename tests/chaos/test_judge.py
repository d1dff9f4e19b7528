"""Shows that each verdict of the chaos test can fail: on written records, and on a real installation."""

import json

import pytest

from tests.chaos import driver, faults
from tests.chaos.installation import UNGUARDED, Embedded, Production
from tests.chaos.judge import Evidence, check_end_states
from tests.chaos.workload import WAITING_JOBS
from tests.support.waiting import until

STORE = "store 9 start 0 0, store 9 ok"
RERUN = f"long 2 start 0 0, long 2 ok, {STORE}"
SUCCESS = "long 1 start 0 0, long 1 ok"
WAIT = ", ".join(["fault mail began", "fault mail ended"] * 2)  # Four seconds pass.
FETCH = "fetch 1 start 0 0, fetch 1 ok"
HOLD = "hold 1 start 0 0, hold 1 tick"
PAUSE = "operator suspended, operator resumed"


def kinds(findings):
    return sorted({each.partition(":")[0] for each in findings})


def lines_of(item, records):
    """Writes out a short form. A job runs on the workstation `w`, or on the one that follows an `@`."""
    for record in filter(None, records.split(", ")):
        first, second, *rest = record.split()
        if first == "operator":
            yield f"operator {item} {second}"
        elif first == "fault":
            yield record
        else:
            run_id, _, workstation = second.partition("@")
            yield f"job {item} {first} {run_id} {workstation or 'w'} {' '.join(rest)}"


def judge(orders, lines, alerts=(), subjects=()):
    """The lines are a second apart."""
    records = "".join(f"{second} {line}\n" for second, line in enumerate(lines))
    sent = [json.dumps({"order": 1, "run": run, "phase": phase, "final": True}) + "\n" for phase, run in alerts]
    mails = [{"Message-ID": subject, "Subject": subject} for subject in subjects]
    return kinds(Evidence(orders, records, "".join(sent), mails).findings())


@pytest.mark.parametrize(("at_once", "expected"), [(2, []), (3, ["over capacity"])])
def test_the_holders_of_the_resource_are_counted(at_once, expected):
    items = [f"checkpoint-{number}" for number in range(1, at_once + 1)]
    lines = [line for n, item in enumerate(items) for line in lines_of(item, f"migrate {n} start 0 0")]
    for n, item in enumerate(items):
        lines += lines_of(item, f"migrate {n} ok, store 1{n} start 0 0, store 1{n} ok")
    assert judge(dict.fromkeys(items, 1), lines) == expected


def tries(*numbers):
    failures = "".join(f"flaky 1{n} start 0 {number}, flaky 1{n} failed, " for n, number in enumerate(numbers))
    return f"{FETCH}, {failures}flaky 5 start 0 3, flaky 5 ok, {STORE}"


def call(sends):
    rest = "right 5 start 0 1, right 5 failed, right 6 start 0 2, right 6 ok, join 9 start 0 0, join 9 ok"
    return f"split 1 start 0 0, split 1 ok, {sends}, {rest}"


def each(*parts):
    runs = "".join(f"each.{part} 1{n} start 0 0, each.{part} 1{n} ok, " for n, part in enumerate(parts))
    return f"split 1 start 0 0, split 1 ok, {runs}join 9 start 0 0, join 9 ok"


STREAM = f"{FETCH}, left 2 start 0 0, middle 3 start 0 0, left 2 ok, middle 3 ok, join 4 start 0 0, join 4 ok"
WAITERS = ", ".join(f"{job} 2{n} start 0 0, {job} 2{n} ok" for n, job in enumerate(("deliver", *WAITING_JOBS)))
JOIN = "join 9 start 0 0, join 9 ok"
# fmt: off
CASES = [
    ("wait", f"{FETCH}, {WAITERS}, {JOIN}", [], ""),
    ("wait", f"fetch 1 start 0 0, {WAITERS}, fetch 1 ok, {JOIN}", [], "early"),
    ("wait", f"{FETCH}, {WAITERS.rpartition(', by-command 25 start')[0]}", [], "stuck"),

    ("long-failover", f"{SUCCESS}, {STORE}", [], ""),
    ("long-failover", f"long 1 start 0 0, long 1 checkpoint 1, long 2@x start 1 0, long 2 ok, {STORE}", [1], ""),
    ("long-failover", "", [], "stuck"),
    ("long-failover", SUCCESS, [], "stuck"),
    ("long-failover", f"long 1 start 0 0, {STORE}, long 1 ok", [], "early"),
    ("long-failover", f"long 1 start 0 0, long 2 start 0 0, long 1 tick, long 2 ok, {STORE}", [1], "overlap"),
    ("long-failover", f"{SUCCESS}, {RERUN}", [], "repeat"),
    ("long-failover", f"long 1 start 0 0, {SUCCESS}, {STORE}", [1], "repeat"),
    ("long-failover", f"long 1 start 0 0, long 1 checkpoint 2, long 2 start 1 0, long 2 ok, {STORE}", [1],
     "checkpoint"),

    ("long-failover", f"{SUCCESS}, fault w began, fault w ended, {RERUN}", [1], ""),
    ("long-failover", f"fault postgres began, {SUCCESS}, fault postgres ended, {RERUN}", [1], ""),
    ("long-failover", f"{SUCCESS}, {RERUN}", [1], "success repeated"),
    ("long-failover", f"{SUCCESS}, fault x began, fault x ended, {RERUN}", [1], "success repeated"),
    ("long-failover", f"{SUCCESS}, fault worker-2 began, fault worker-2 ended, fault w began, {RERUN}", [1], ""),
    ("long-failover", f"{SUCCESS}, {WAIT}, fault w began, fault w ended, {RERUN}", [1], "success repeated"),
    ("long-failover", f"fault w began, fault w ended, {WAIT}, {SUCCESS}, {RERUN}", [1], "success repeated"),

    ("long-stop", f"long 1 start 0 0, operator restarted, {RERUN}", [1], ""),
    ("long-stop", f"long 1 start 0 0, {RERUN}", [1], "unasked"),
    ("long-stop", f"long 1 start 0 0, operator restarted, long 3 start 0 0, {RERUN}", [1, 3], "unasked"),
    ("long-restart", f"long 1 start 0 0, {RERUN}", [1], ""),
    ("long-restart", f"long 1@x start 0 0, {RERUN}", [1], "moved"),

    ("retry", tries(1, 2), [], ""),
    ("retry", tries(1, 1, 2), [10], ""),
    ("retry", tries(1), [], "too few tries"),
    ("retry", tries(1, 1), [10], "too few tries"),
    ("retry", tries(1, 2, 2), [], "repeat"),

    ("for-each", each("a", "c", "b"), [], ""),
    ("for-each", each("a", "b"), [], "stuck"),
    ("for-each", each("a", "b", "b", "c"), [], "repeat"),
    ("stream", STREAM, [], ""),
    ("stream", f"{STREAM}, never 5 start 0 0", [], "unplanned"),
    ("stream", STREAM.replace("middle 3 ok, ", "") + ", middle 3 ok", [], "early"),
    ("call", call("send 2 start 0 0, send 2 ok"), [], ""),
    ("call", call("send 2 start 0 0, send 2 ok, send 3 start 0 0, send 3 ok"), [], "repeat"),
    ("file", "", [], "stuck"),
    ("webhook", f"{FETCH}, fetch 2 start 0 0, fetch 2 ok", [], "repeat"),
    ("followed", FETCH, [], "stuck"),
    ("followed", f"{FETCH}, {STORE}, store 10 start 0 0, store 10 ok", [], "repeat"),
    ("schedule", FETCH, [], ""),
    ("schedule", "", [], "stuck"),
    ("schedule", f"{FETCH}, fetch 2 start 0 0, fetch 2 ok", [], "repeat"),

    ("cancel", f"{HOLD}, operator cancelled", [], ""),
    ("cancel", HOLD, [], "stuck"),
    ("cancel", f"{HOLD}, operator cancelled, hold 1 tick", [], "ran while cancelled"),
    ("cancel", f"{HOLD}, {STORE}, operator cancelled", [], "unplanned"),
    ("suspend", f"{HOLD}, hold 1 ok, {PAUSE}, {STORE}", [], ""),
    ("suspend", f"{HOLD}, hold 1 ok, {STORE}", [], "stuck"),
    ("suspend", f"{HOLD}, hold 1 ok, {STORE}, {PAUSE}", [], "ran while suspended"),
    ("suspend", f"{HOLD}, {PAUSE}, hold 2 start 0 0, hold 2 ok, {STORE}", [], "repeat"),
    ("suspend-and-kill", f"{HOLD}, {PAUSE}, hold 2 start 0 0, hold 2 ok, {STORE}", [], ""),
    ("suspend-and-kill", f"{HOLD}, {PAUSE}, hold 1 ok, {STORE}", [], "ran while suspended"),
]
# fmt: on


@pytest.mark.parametrize(("kind", "records", "lost", "expected"), CASES)
def test_each_kind_of_broken_promise_is_found(kind, records, lost, expected):
    found = judge({f"{kind}-1": 1}, lines_of(f"{kind}-1", records), [("machine", run) for run in lost])
    assert ", ".join(found) == expected


def test_a_serial_line_must_keep_its_sequence():
    def run(*items):
        return [line for item in items for line in lines_of(item, f"{FETCH}, {STORE}")]

    orders = {"serial-1": 1, "serial-2": 2, "serial-5": 3}  # The first and the last share a line.
    assert judge(orders, run("serial-2", "serial-1", "serial-5")) == []
    assert judge(orders, run("serial-2", "serial-5", "serial-1")) == ["out of turn"]


def test_a_final_failure_must_reach_the_channel_and_the_mailbox():
    orders = {"always-fails-1": 1}
    lines = list(lines_of("always-fails-1", "broken 1 start 0 1, broken 1 failed, broken 2 start 0 2, broken 2 failed"))
    assert judge(orders, lines) == ["unmailed", "unnotified"]
    assert judge(orders, lines, [("run", 2)], ["chaos/always-fails failed in order 1"] * 2) == []


@pytest.mark.parametrize(
    ("kind", "state", "outcome", "is_right"),
    [
        ("fork", "finished", "successful", True),
        ("fork", "waiting", None, False),
        ("fork", "finished", "failed", False),
        ("always-fails", "failed", None, True),
        ("always-fails", "running", None, False),
        ("cancel", "finished", "successful", False),
    ],
)
def test_an_order_must_end_after_its_last_job(kind, state, outcome, is_right):
    found = check_end_states([{"id": 1, "workflow": f"chaos/{kind}", "state": state, "outcome": outcome}])
    assert kinds(found) == ([] if is_right else ["end state"])


def test_an_installation_that_does_other_than_planned_is_found_out(tmp_path):
    with Embedded(tmp_path) as installation:
        workflows = installation.workflows
        workflows["fork"]["steps"].append({"fail": "The order stays open."})
        workflows["always-fails"]["steps"][0]["tries"] = 1
        workflows["long-stop"]["jobs"]["long"]["recovery"]["on_machine_failure"] = "restart"
        installation.system.apply(*workflows.values())
        installation.submit(["long-stop-1"])
        until(lambda: installation.runs("long-stop-1", "long"), "the job to start")
        driver.inject(installation, faults.kill, "up", seconds=0)
        installation.submit(["fork-2", "always-fails-3"])
        until(installation.all_online, "the workstation")
        expected = ["end state", "too few tries", "unasked"]
        until(lambda: kinds(driver.findings(installation)) == expected, "the findings", every=0.3)


def test_with_a_guard_switched_off_it_finds_an_overlap(tmp_path, postgres, redis):
    with Production(tmp_path, workers=2, **UNGUARDED) as installation:
        installation.submit(["long-failover-1"])
        (first,) = until(lambda: installation.runs("long-failover-1", "long"), "the job to start")
        with faults.freeze(installation, first.workstation):
            until(lambda: installation.runs("long-failover-1", "store"), "the order to go on elsewhere")
        assert "overlap" in kinds(installation.evidence().findings())
