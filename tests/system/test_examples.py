"""Each example comes to the end that its comments promise."""

from pathlib import Path

import pytest

from orchestration import language
from tests.support.flows import Order
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples"
# The demo's own are tried with the demo.
FILES = sorted(path for path in EXAMPLES.rglob("*.yaml") if path.parent.name != "demo")
OK, FAILED = "finished successful", "failed"

# How each ends, and its runs; `!` marks one that ends abend.
ALONE = {
    "activebatch/active-variables": (OK, "keeps! keeps resets! resets"),
    "activebatch/checkpoint": (OK, "migrate! migrate"),
    "activebatch/disable": (FAILED, "pay!"),
    "activebatch/failover": (OK, "render! render"),
    "activebatch/restart": (OK, "copy! copy"),
    "approvals/payment": (OK, "check pay"),
    "calendars/close": (OK, "book"),
    "calendars/month-end": (OK, "report"),
    "calendars/salaries": (OK, "pay"),
    "hcl/continue": (OK, "warm-cache! report"),
    "hcl/continue-after": (OK, "warm-cache! empty-cache report"),
    "hcl/rerun": (OK, "fetch! fetch report"),
    "hcl/rerun-after": (OK, "load! free-space load report"),
    "hcl/shared-recovery-job": (OK, "post! unlock post"),
    "hcl/stop": (FAILED, "post!"),
    "hcl/stop-after": (OK, "post! post-tomorrow report"),
    "hcl/stream": (OK, "open-day live-rates! invoices archive-rates:suppr cached-rates close-day"),
    "hcl/toolbox": (OK, "unlock"),
    "js7/catch-with-a-job": (OK, "pick gift-wrap! add-voucher ship"),
    "js7/empty-catch": (OK, "pick gift-wrap! ship"),
    "js7/fork-list": (OK, "list-shops total"),
    "js7/leaves-failed": ("finished failed", "pick charge!"),
    "js7/leaves-successful": (OK, "connect find-returns!"),
    "js7/mail": (OK, "invoice tidy-up!"),
    "js7/order-stops": (FAILED, "pick pack!"),
    "js7/retry": (OK, "connect upload! connect upload! connect upload verify"),
    "js7/retry-unlimited": (OK, "upload! reconnect upload! reconnect upload"),
    "js7/warning": (OK, "pick weigh ship"),
    "resources/post": (OK, "post"),
    "resources/reorg": (OK, "stats unload reload"),
    "teams/send": (OK, "send"),
}
TOGETHER = {"together/send", "together/statements", "together/import", "together/report"}
WITH_OTHERS = {
    "bank",
    "core-db",
    "payments",
    "js7/fork",
    "lobster/send",
    "lobster/target",
    "lobster/target-is-back",
    "lobster/management",
    "waiting/cards",
    "waiting/loans",
    "waiting/close",
}


def submit(system, workflow, **variables):
    return Order(system, system.api("/orders", {"workflow": workflow, "variables": variables})["id"])


def story(order):
    marks = {"succ": "", "abend": "!"}
    return order.rest(), " ".join(job + marks.get(state, f":{state}") for job, state in order.states())


def test_no_example_is_left_out():
    assert {each.name for path in FILES for each in language.read(path.read_bytes())} == {
        *ALONE,
        *WITH_OTHERS,
        *TOGETHER,
    }


def test_the_end_of_day(system):
    system.command("apply", EXAMPLES / "waiting")
    close, _, _ = (submit(system, f"waiting/{name}") for name in ("close", "cards", "loans"))
    until(lambda: close.states() == [("balance", "succ")], "the balance")
    system.command("post", "rates-fixed")
    assert story(close) == (OK, "balance report")


def test_the_examples_of_hcl_js7_and_activebatch(system):
    system.command("apply", *(path for path in FILES if path.parent.name not in ("lobster", "together")))
    orders = {name: submit(system, name) for name in ALONE}
    assert {name: story(order) for name, order in orders.items()} == ALONE

    logs = [orders["activebatch/active-variables"].log(index).splitlines() for index in range(4)]
    cut_offs = [line for log in logs for line in log if "cut-off" in line]
    assert (cut_offs[0] == cut_offs[1], cut_offs[2] == cut_offs[3]) == (True, False)
    assert orders["activebatch/checkpoint"].log().splitlines() == ["batch 3 is done", "batch 4 is done"]
    assert [each["job"] for each in orders["js7/mail"].notifications() if each["type"] == "error"] == []

    assert system.call("/orders", {"workflow": "activebatch/disable"})[0] == 409
    system.api("/workflows/enable", {"workflow": "activebatch/disable"})
    assert [orders[name].do("resume").rest() for name, (end, _) in ALONE.items() if end == FAILED] == [OK] * 3

    assert story(submit(system, "js7/warning", code="2")) == (FAILED, "pick weigh!")
    assert "archive-rates cached-rates:suppr" in story(submit(system, "hcl/stream", feed="up"))[1]
    for action, end in (("resume", (OK, "ship")), ("cancel", (FAILED, ""))):
        fork = submit(system, "js7/fork")
        fork.child("paper").reaches("failed").do(action)
        assert story(fork) == end


@pytest.mark.parametrize("restarter", ["restart-rule.yaml", "management-job.yaml"])
def test_the_lobster_examples(new_system, tmp_path_factory, restarter):
    system = new_system(TMPDIR=str(tmp_path_factory.mktemp("t")))
    system.apply((EXAMPLES / "lobster/outage.yaml").read_text())
    submit(system, "lobster/target", state="down").reaches("finished")
    first, second = (submit(system, "lobster/send", file=f"order_{number}.xml") for number in (1, 2))
    assert (first.rest(), second.get()["state"]) == (FAILED, "waiting")
    submit(system, "lobster/target", state="up").reaches("finished")
    system.apply((EXAMPLES / "lobster" / restarter).read_text())
    if restarter == "management-job.yaml":
        submit(system, "lobster/management")  # rather than wait for the full minute
    until(lambda: second.get()["state"] == "finished", "the deliveries")
    assert (story(first), story(second)) == ((OK, "send! send"), (OK, "send"))


def test_the_examples_of_calls_and_triggers(new_system, tmp_path):
    (tmp_path / "orchmon-inbox").mkdir()
    (tmp_path / "orchmon-inbox/sales.csv").write_text("a\nb\n")
    system = new_system(HOME=str(tmp_path))
    system.command("apply", EXAMPLES / "together")
    statements = submit(system, "together/statements")
    assert (statements.rest(), statements.log()) == (OK, "receipt-for-north.csv\nreceipt-for-south.csv\n")
    (report,) = until(lambda: system.items("/orders?workflow=together/report"), "the report")
    assert story(Order(system, report["id"])) == (OK, "report")
