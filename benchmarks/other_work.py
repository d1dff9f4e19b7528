"""Times work other than running jobs, small and large, through the pages, the API and the command line."""

import html
import json
import re
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from functools import partial

from tests.support.waiting import until

from .harness import SET_UPS, SignedInClient, count, report, run_orders, submit, timed
from .speed import define

LATER = "2100-01-01T00:00:00Z"


def workflows(prefix, size, **keys):
    documents = ({"workflow": f"{prefix}/{n}", "jobs": {"a": "true"}, "steps": ["a"], **keys} for n in range(size))
    return "\n---\n".join(map(json.dumps, documents))


def apply_definitions(system, say):
    for size in (1, 1000):
        say(f"apply {size:,} workflows, API", timed(partial(system.apply, workflows(f"api{size}", size))))
        path = system.home / "many.yaml"
        path.write_text(workflows(f"command{size}", size))
        say(f"apply {size:,} workflows, command", timed(partial(system.command, "apply", path)))
    say("apply 1,000 unchanged workflows, command", timed(partial(system.command, "apply", path)))


def edit_definitions(system, say):
    post = partial(SignedInClient(system).post, "/definitions/edit/")
    for size in (1, 1000):
        source = workflows(f"page{size}", size)
        say(f"check {size:,} workflows, editor", timed(partial(post, source=source, check="on")))
        say(f"apply {size:,} workflows, editor", timed(partial(post, source=source)))
        assert len(system.items(f"/workflows?workflow=page{size}/*")) == size


def fire_schedules(system, say):
    due = (datetime.now(UTC) + timedelta(seconds=20)).replace(microsecond=0)
    before = system.api("/orders/counts")["finished"]
    schedule = {"cron": f"{due.second} {due.minute} {due.hour} * * *", "timezone": "UTC"}
    system.apply(workflows("due", 1000, schedule=schedule))
    time.sleep(due.timestamp() - time.time())
    until(lambda: system.api("/orders/counts")["finished"] == before + 1000, "the scheduled orders", every=0.1)
    say("1,000 schedules due in one second, until all have run", time.time() - due.timestamp())


def bulk_actions(system, say):
    define(system, "bulk", 1, workstation="nowhere")
    for size in (10, 10_000):
        ids = []
        say(f"submit {size:,}, API", timed(lambda: ids.extend(submit(system, "bulk", size))))  # noqa: B023
        for action in ("suspend", "resume", "cancel"):
            say(f"{action} {size:,}, API", timed(partial(system.api, f"/orders/{action}", {"ids": ids})))
        ids = submit(system, "bulk", size, start_at=LATER)
        for action in ("suspend", "cancel"):
            say(f"{action} {size:,}, command", timed(partial(system.command, action, *ids)))
    assert count(system, "bulk", "cancelled") == 20_020


def bulk_actions_in_pages(system, say):
    client = SignedInClient(system)

    def confirm(what, path):
        """Times the opening of a dialog, and its button."""
        shown = []
        say(f"{what}, page: the dialog", timed(lambda: shown.append(client.get(path))))
        hidden = re.findall(r'<input type="hidden" name="(\w+)" value="(.*?)"', shown[0])
        fields = {name: html.unescape(value) for name, value in hidden}
        say(f"{what}, page: its button", timed(partial(client.post, path, **fields)))

    for size in (10, 10_000):
        name, steps = f"stuck{size}", [{"fail": "out of paper"}, "a"]
        system.apply({"workflow": name, "variables": {"file": ""}, "jobs": {"a": "true"}, "steps": steps})
        submit(system, name, size, variables={"file": "april.csv"})
        for text in ("april", "paper", "no-such-text"):
            say(f"search {size:,} for {text}, page", timed(partial(client.get, f"/?workflow={name}&q={text}")))
        (cause,) = system.items(f"/errors/groups?workflow={name}")
        confirm(f"restart {size:,}", f"/errors/restart/?signature={cause['signature']}")  # Each fails again.
        assert system.items(f"/errors/groups?workflow={name}")[0]["first_at"] > cause["last_at"]
        for action, state, text in (("suspend", "suspended", ""), ("cancel", "cancelled", "april")):
            which = f"{size:,} found by a search" if text else f"{size:,}"
            confirm(f"{action} {which}", f"/orders/{action}/?workflow={name}&q={text}&all=on")
            assert count(system, name, state) == size


def purge_history(system, say):
    define(system, "old", 3, "echo done")
    run_orders(system, "old", 3000)
    orders = sum(system.api("/orders/counts").values())
    time.sleep(1)
    say(f"purge {orders:,} orders, command", timed(partial(system.command, "purge", "--days", "0.00001", "--yes")))


def start_commands(system, say):
    def quickest(work):
        return min(timed(work) for _ in range(5))

    say("start: bare Python", quickest(lambda: subprocess.run([sys.executable, "-c", ""], check=True)))
    for words in (["--help"], ["orders"], ["errors", "list"], ["submit", "old"]):
        say(f"start: orchmon {' '.join(words)}", quickest(partial(system.command, *words)))
    for name, words in (("checkpoint", "$n"), ("progress", "50"), ("set", "x $n")):
        define(system, name, 1, f"for n in $(seq 100); do orchmon {name} {words}; done", variables={"x": ""})
        say(f"in a job: orchmon {name}", run_orders(system, name, 1) / 100)


def main(harness):
    for set_up in SET_UPS:
        with harness.system(set_up) as system:
            for measure in (
                apply_definitions,
                edit_definitions,
                fire_schedules,
                bulk_actions,
                bulk_actions_in_pages,
                purge_history,
                start_commands,
            ):
                measure(system, lambda what, seconds: report(f"{set_up}: {what}", seconds * 1000, "ms"))  # noqa: B023
