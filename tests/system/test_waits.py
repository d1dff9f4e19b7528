"""Waits on a running installation: files, commands, and posting from a job."""

import pytest

from tests.support.system import SECRET
from tests.support.waiting import until

OK = "finished successful"


def standing(order, words):
    """Waits until the API says these words of the order's first missing condition, and returns that condition."""

    def find():
        missing = order.system.items(f"/orders/{order.id}/waits")
        return next((each for each in missing if words in each["standing"]), None)

    return until(find, words)


def test_a_file_is_awaited_on_its_workstation_and_a_value_is_no_pattern(flow, system):
    folder, pool = flow.folder / "in", f"sftp-{flow.id}"
    wait = {"file": f"{folder}/${{name}}_*.csv", "workstation": pool, "stable": "200ms", "set": "paths"}
    flow.define([{"wait": wait}, "A"], {"A": {"run": 'echo "$paths"'}}, variables={"name": "", "paths": ""})
    order = flow.submit(name="a[1]")
    assert standing(order, f"no workstation in {pool} is online")["needs_a_person"]
    system.worker(f"looker-{flow.id}", pool, slots=1)
    standing(order, f"there is no folder {folder}")
    folder.symlink_to("in")
    error = until(order.notifications, "an error")[0]["text"]
    assert f"The folder {folder} cannot be read" in error
    assert standing(order, "cannot be read")["needs_a_person"]

    ready = flow.folder / "ready"
    ready.mkdir()
    for name in ("a1_x.csv", "a[1]_y.csv", "a[1]_x.csv", "a[1]_z.csv.part"):
        (ready / name).touch()
    folder.unlink()
    ready.rename(folder)
    assert (order.rest(), order.log().split()) == (OK, [f"{folder}/a[1]_x.csv", f"{folder}/a[1]_y.csv"])
    assert order.states() == [("A", "succ")]


def test_a_command_is_tried_until_it_passes_and_shows_no_secret(flow):
    command = f'echo "$ORCHMON_ORDER_DATE $name $word"; test -e {flow.folder}/go'
    flow.define([{"wait": {"command": command, "every": "100ms"}}, "A"], variables={"name": "x", "word": SECRET})
    order = flow.submit()
    assert standing(order, "exit 1, on local")["output"] == f"{order.get()['order_date']} x ********"
    assert order.runs() == []
    (flow.folder / "go").touch()
    assert (order.rest(), flow.ran) == (OK, "A")


@pytest.mark.parametrize("command", ["no-such-program", "/etc/passwd"])
def test_a_broken_command_fails_its_step(flow, command):
    order = flow.start([{"wait": {"command": command}}, "A"])
    assert order.rest() == "failed"
    (error,) = flow.errors()
    assert error["text"].startswith("The command is broken (")
    assert command in error["text"]


def test_a_job_posts_for_its_orders_date(flow, system):
    stream = {"A": {}, "B": {"wait": [{"event": flow.id}, {"time": "100ms"}]}}
    flow.define([{"stream": stream}], {"A": flow.job("A", then=f"orchmon post {flow.id}")})
    number = system.api("/orders", {"workflow": flow.name, "order_date": "2026-03-05"})["id"]
    until(lambda: flow.count("finished"), "the order's end")
    posted = system.api("/events", {"name": flow.id, "order_date": "2026-03-05"})
    assert (flow.ran, posted["posted_by"]) == ("AB", f"order {number}")
