"""Data with a secret in it reaches later jobs intact, and is masked wherever people see it."""

import json
import re

import pytest

from orchestration.hidden_text import MASK, hide_all
from tests.support.flows import Order
from tests.support.system import SECRET
from tests.support.waiting import until

PATH, SHOWN = f"/data/{SECRET}.csv", f"/data/{MASK}.csv"
WITH_SECRET = {"PW": {"secret": "SFTP"}}
# The secret, and the code points of a hidden part as text, in JSON and in a URL.
LEAK = re.compile(f"{SECRET}|[\ufdd0-\ufdef]|\\\\ufd[de]|%EF%B7", re.IGNORECASE)


@pytest.fixture
def called(system, tmp_path):
    (folder := tmp_path / "called").mkdir()
    return system.flow(folder)


def leaks(admin, flows):
    """Looks at the pages, the API and the commands for each order and run of these workflows."""
    system = admin.system
    pages, paths, commands = ["/?state=all", "/runs/", "/errors/", "/notifications/"], ["/notifications"], []
    for flow in flows:
        paths += [f"/{kind}?workflow={flow.name}" for kind in ("orders", "runs", "errors")]
        for order in system.items(f"/orders?workflow={flow.name}"):
            pages += [f"/orders/{order['id']}/{end}" for end in ("", "variables/")]
            pages += [f"/orders/resume/?id={order['id']}"]
            paths += [f"/orders/{order['id']}{end}" for end in ("", "/runs", "/events")]
            for run in Order(system, order["id"]).runs():
                pages += [f"/runs/{run['id']}/", f"/runs/{run['id']}/log/"]
            if order["state"] == "failed":
                commands += [("show", order["id"]), ("resume", order["id"], "--dry-run")]
    seen = {page: admin.context.request.get(page, fail_on_status_code=True).text() for page in pages}
    seen |= {path: json.dumps(system.api(path)) for path in paths}
    seen |= {words: "".join(vars(system.command(*words))[name] for name in ("stdout", "stderr")) for words in commands}
    return [where for where, text in seen.items() if LEAK.search(text)]


def test_data_arrives_intact_and_is_masked_wherever_it_is_shown(admin, flow, called):
    show = 'echo "$path" | tee -a got'
    called.define(["A"], {"A": called.job("A", then=show)}, variables={"path": ""}, serial="path")
    hand_on = f"""orchmon set path "/data/$PW.csv"; printf 'plain\\n/data/%s.csv' "$PW" | orchmon set files -
        orchmon submit {called.name} "path=/data/$PW.csv" --key "for $PW" --reason "for $PW" --wait"""
    restartable = 'echo "$file ${ORCHMON_CHECKPOINT-} $ACTIVE" | tee -a got; orchmon checkpoint "at $file"'
    jobs = {
        "A": flow.job("A", then=hand_on, env=WITH_SECRET),
        "B": flow.job("B", then=show),
        "C": flow.job(
            "C",
            then=f'[ "$file" = plain ] && exit 0; {restartable}; [ -n "$ORCHMON_RESTART" ] || exit 1',
            env={"ACTIVE": {"from": f'echo "$file" | tee -a {flow.folder}/taken'}},
        ),
    }
    steps = ["A", {"if": "'ub4dor' in path", "then": ["B"]}, {"for_each": "file", "in": "files", "steps": ["C"]}]
    order = flow.start(steps, jobs, variables={"path": "", "files": ""})
    child = order.child(SHOWN).reaches("failed")
    until(lambda: flow.count("finished"), "the other child")
    assert (order.get()["variables"]["path"], child.runs()[0]["checkpoint"]) == (SHOWN, f"at {SHOWN}")
    assert leaks(admin, [flow, called]) == []

    def found(text):
        return admin.context.request.get("/", params={"state": "all", "q": text}).text().count(f'"order-{order.id}"')

    assert (found("/data/"), found(SECRET), found(hide_all(SECRET))) == (1, 0, 0)
    repeat = {"workflow": called.name, "key": f"for {SECRET}", "variables": {"path": f"/data/{SECRET}.csv"}}
    again = flow.system.api("/orders", repeat)
    assert [(each["id"], each["key"]) for each in flow.system.items(f"/orders?workflow={called.name}")] == [
        (again["id"], MASK)
    ]

    assert child.refuses("resume", variables={"file": f"/other/{MASK}.csv"})
    admin.open(f"/orders/{child.id}/")
    admin.press("Resume at C…")
    assert admin.dialog.locator("[name=variable-file]").input_value() == SHOWN
    admin.dialog.locator("button.primary").click()
    assert order.rest() == "finished successful"
    assert flow.lines("got") == [PATH, f"{PATH}  {PATH}", f"{PATH} at {PATH} {PATH}"]
    assert (called.lines("got"), sorted(flow.lines("taken"))) == ([PATH], [PATH, "plain"])


def test_a_masked_value_that_is_sent_back_or_resubmitted_keeps_its_secret(admin, flow):
    jobs = {
        "A": flow.job("A", then='orchmon set path "/data/$PW.csv"', env=WITH_SECRET),
        "B": flow.job("B", then='echo "$path" >> got'),
    }
    order = flow.start(["A", {"if": "int(path) > 0", "then": ["C"]}, "B"], jobs, variables={"path": ""})
    assert order.rest() == "failed"
    assert "is not shown since path holds a secret" in flow.errors()[0]["text"]
    assert leaks(admin, [flow]) == []
    assert order.do("resume", at="B", variables=order.get()["variables"]).rest() == "finished successful"
    order.do("resubmit", at="B")
    until(lambda: flow.count("finished") == 2, "the resubmitted order")
    assert flow.lines("got") == [PATH, PATH]
