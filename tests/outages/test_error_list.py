"""A target goes down and comes back, through the running product."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.flows import Order
from tests.support.waiting import until


def define_sender(flow, **keys):
    """Delivers `file` once the file `up` exists. The file named bad never parses."""
    script = f"""cd {flow.folder}; echo $file >> tried
[ $file != bad ] || {{ echo "ValueError: no date in segment DTM" >&2; exit 2; }}
[ -e up ] || {{ echo "sending $file" >&2; echo "Connection refused by 127.0.0.1:$$ for order_$file.xml" >&2; exit 7; }}
echo $file >> delivered"""
    flow.define(["send"], {"send": {"run": script}}, variables={"file": ""}, **keys)


def outage(flow, size):
    define_sender(flow)
    ids = flow.batch([{"file": str(n)} for n in range(size)] + [{"file": "bad"}])
    until(lambda: flow.count("failed") == size + 1, "the failures")
    return ids


def add_rule(flow, **keys):
    match = {"workflow": flow.name, "text": "connection refused"}
    flow.system.apply({"restart_rule": flow.id, "match": match, "every": "200ms", **keys})


def delivered(flow, size):
    until(lambda: flow.count("finished") == size, "the deliveries")
    return [int(line) for line in flow.lines("delivered")]


def test_one_cause_is_one_group_and_an_entry_has_its_stack(flow):
    first, *_ = outage(flow, 30)
    assert [group["count"] for group in flow.system.items(f"/errors/groups?workflow={flow.name}")] == [30, 1]
    entry = next(each for each in flow.errors("&phase=run&job=send") if each["order"] == first)
    assert (entry["return_code"], entry["stack"], entry["text"][:18]) == (
        7,
        ["sending 0", entry["text"]],
        "Connection refused",
    )
    assert flow.errors("&phase=launch") == []


def test_two_restarts_at_once_restart_each_order_once(flow):
    *ids, bad = outage(flow, 50)
    (flow.folder / "up").touch()
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(flow.system.api, ["/errors/restart"] * 2, ["\r\n".join(map(str, [*ids, 10**12]))] * 2))
    assert sorted(replies[0]["restarted"] + replies[1]["restarted"]) == ids
    assert all(str(10**12) in reply["ignored"] for reply in replies)
    assert sorted(delivered(flow, 50)) == list(range(50))
    assert [each["order"] for each in flow.errors()] == [bad]
    assert "admin: Restarted from the error list.\n: Left the error list." in Order(flow.system, ids[0]).history()


def test_with_several_workers_a_rule_waits_for_its_probe_and_restarts_each_order_once(flow):
    for name in "ab":
        flow.system.worker(f"{flow.id}-{name}", "default")
    ids = outage(flow, 100)
    add_rule(flow, probe=f"cd {flow.folder}; echo >> probed; test -e up")
    until(lambda: len(flow.lines("probed")) >= 3, "three probes")
    assert len(flow.lines("tried")) == 101
    (flow.folder / "up").touch()
    assert (sorted(delivered(flow, 100)), len(flow.lines("tried"))) == (list(range(100)), 201)
    assert [each["order"] for each in flow.errors()] == ids[-1:]
    assert f"rule {flow.id}" in Order(flow.system, ids[1]).history()


def test_a_serial_workflow_keeps_its_sequence_through_an_outage(flow):
    define_sender(flow, serial=True)
    flow.batch([{"file": str(n)} for n in range(20)])
    add_rule(flow)
    until(lambda: len(flow.lines("tried")) >= 2, "a trial")
    assert set(flow.lines("tried")) == {"0"}
    (flow.folder / "up").touch()
    assert delivered(flow, 20) == list(range(20))


def test_a_scheduled_job_can_do_the_restarting(flow):
    *ids, bad = outage(flow, 3)
    (flow.folder / "up").touch()
    manager = flow.system.flow(flow.folder)
    script = f"orchmon errors list --workflow {flow.name} --ids | grep -vx {bad} | orchmon errors restart"
    schedule = {"cron": "* * * * * *", "timezone": "UTC", "overlap": "skip"}
    manager.define(["A"], {"A": {"run": script}}, schedule=schedule)
    try:
        assert sorted(delivered(flow, 3)) == [0, 1, 2]
    finally:
        flow.system.command("remove", manager.name)
    caller = flow.system.items(f"/orders?workflow={manager.name}")[-1]["id"]
    assert f"order {caller}: Restarted from the error list." in Order(flow.system, ids[0]).history()
    assert [
        each["order"]
        for each in json.loads(flow.system.command("errors", "list", "--workflow", flow.name, "--json").stdout)
    ] == [bad]
