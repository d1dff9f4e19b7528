"""Triggers and calls in a running installation."""

from tests.support.flows import Order
from tests.support.system import SECRET
from tests.support.waiting import until


def test_two_workers_make_one_order_for_each_file(flow, system):
    (flow.folder / "in").mkdir()
    system.worker(f"{flow.id}-b", "default")
    job = flow.job("A", then='basename "$path" >> seen')
    trigger = {"file": f"{flow.folder}/in/*", "stable": "0.5s", "set": "path"}
    flow.define(["A"], {"A": job}, variables={"path": ""}, trigger=trigger)
    names = [f"order {number:02}; $(x).xml" for number in range(20)]
    for name in [*names, "upload.part"]:
        (flow.folder / "in" / name).touch()
    until(lambda: flow.count("finished") >= 20, "an order for each file")
    (flow.folder / "in" / "upload.part").rename(flow.folder / "in" / "upload")
    until(lambda: "upload" in flow.lines("seen"), "the renamed file")
    assert sorted(flow.lines("seen")) == [*names, "upload"]
    assert f"{flow.folder}/in/*" in system.command("triggers", flow.name, "--json").stdout


def test_a_webhook_starts_a_caller_whose_success_starts_a_follower(system, tmp_path):
    callee, caller, follower = (system.flow(tmp_path) for _ in range(3))
    job = callee.job("A", then='orchmon set receipt "for $invoice"')
    callee.define(["A"], {"A": job}, variables={"invoice": "", "receipt": ""})
    caller.define(
        [{"call": callee.name, "variables": {"invoice": "$invoice"}, "returns": "receipt"}, "B"],
        {"B": caller.job("B", then='echo "$receipt"')},
        variables={"invoice": "", "receipt": ""},
        trigger={"webhook": caller.id, "secret": "SFTP", "fields": {"invoice": "id"}, "key": "id"},
    )
    follower.define(["C"], trigger={"workflow": caller.name})
    assert system.call(f"/hooks/{caller.id}", {"id": 7})[0] == 401  # A user's token is not the secret.
    first, again = (system.call(f"/hooks/{caller.id}", {"id": 7}, token=SECRET) for _ in range(2))
    until(lambda: follower.count("finished"), "the follower")
    assert (first, caller.ran, Order(system, first[1]["id"]).log()) == (again, "ABC", "for 7\n")
    assert [each["kind"] for each in system.items(f"/triggers?workflow={caller.name}")] == ["webhook"]
