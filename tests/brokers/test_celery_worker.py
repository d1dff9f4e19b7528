"""The workstation as Celery's tools see it. They can watch it, and change nothing."""

import json
import signal
import subprocess

import pytest
from celery.worker.control import Panel
from kombu import Exchange

from orchestration import wakeup
from tests.brokers.watching import CELERY, ask, capturing_events, celery_client, celery_worker
from tests.support.system import SECRET
from tests.support.waiting import PATIENCE, until

NODE = "celery@local"
UNTIL_GO = "until [ -e go ]; do sleep 0.05; done"
SIGNAL_HANDLERS = """
from celery import signals

def note(signal, sender, **details):
    with open("signals", "a") as file:
        print(signal.name, sender.request.kwargs["job"], file=file)

for each in (signals.task_prerun, signals.task_success, signals.task_failure):
    each.connect(note)
"""


@pytest.fixture
def set_up():
    return "production"


@pytest.fixture
def client(system):
    with celery_client(system.env["ORCHMON_BROKER_URL"]) as connected:
        yield connected


def test_the_celery_command_starts_a_workstation_whose_jobs_send_signals(flow):
    (flow.folder / "handlers.py").write_text(SIGNAL_HANDLERS)
    options = ["-n", f"{flow.id}@%h", "-c", "3", "-Q", f"{flow.id}-a,{flow.id}-b", "--include", "handlers"]
    with celery_worker(flow, *options) as worker:
        jobs = {"B": flow.job("B", 3, then=UNTIL_GO)}
        order = flow.start(["A", "B"], jobs, workstation=f"{flow.id}-b")
        until(lambda: flow.ran == "AB" or worker.poll() is not None, "the second job")
        (workstation,) = [each for each in flow.system.items("/workstations") if each["name"] == flow.id]
        assert (workstation["slots"], workstation["pools"]) == (3, [f"{flow.id}-a", f"{flow.id}-b"])
        seen = subprocess.check_output([*CELERY, "inspect", "active", "--json", "-t", "3"], env=flow.system.env)
        assert [task["kwargs"]["job"] for tasks in json.loads(seen).values() for task in tasks] == ["B"]

        worker.send_signal(signal.SIGTERM)
        until(lambda: any("Stopping when 1 running" in line for line in flow.lines("output")), "the worker to drain")
        (flow.folder / "go").touch()
        assert (worker.wait(PATIENCE), order.rest(), order.states()[1]) == (0, "failed", ("B", "abend"))
    assert sorted(flow.lines("signals")) == ["task_failure B", "task_prerun A", "task_prerun B", "task_success A"]


@pytest.mark.parametrize(
    ("options", "words"), [(["-n", "local"], "has the name local"), (["-P", "solo"], "runs on the threads pool")]
)
def test_the_celery_command_refuses_what_cannot_work(flow, options, words):
    with celery_worker(flow, *options) as worker:
        assert worker.wait(PATIENCE) == 1
    output = "\n".join(flow.lines("output"))
    assert (words in output, "Traceback" in output) == (True, False)


def test_monitors_see_jobs_but_no_variables_secrets_or_output(flow, client):
    job = flow.job("B", 3, then=f'echo "$region $PW" >&2; {UNTIL_GO}', env={"PW": {"secret": "SFTP"}})
    with capturing_events(client) as events:
        order = flow.start(["A", "B"], {"B": job}, variables={"region": "atlantis"})
        until(lambda: flow.ran == "AB", "the second job")
        first, second = (f"run-{run['id']}" for run in order.runs())
        replies = {name: ask(client, NODE, name, ids=[]) for name, meta in Panel.meta.items() if meta.type == "inspect"}
        assert list(ask(client, NODE, "query_task", ids=[first, second])) == [second]
        (flow.folder / "go").touch()
        until(lambda: any(each["type"] == "task-failed" for each in events()), "the failure's event")
        seen = events()
    assert [task["id"] for task in replies["active"]] == [second]
    assert replies["stats"]["pool"]["max-concurrency"] == 8
    assert [each["exception"] for each in seen if "exception" in each] == ["JobFailed('abend: exit 3')"]
    kinds = {task: [each["type"] for each in seen if each.get("uuid") == task] for task in (first, second)}
    assert kinds == {
        first: ["task-received", "task-started", "task-succeeded"],
        second: ["task-received", "task-started", "task-failed"],
    }
    assert [word for word in ("atlantis", SECRET, "sleep") if word in f"{replies} {seen}"] == []


def test_nothing_from_the_broker_starts_stops_or_changes_anything(flow, client):
    order = flow.start(["A", "B"], {"A": flow.job("A", then=UNTIL_GO)})
    until(lambda: flow.ran, "the first job")
    run = order.runs()[0]["id"]
    tasks = [f"run-{run}", f"run-{run + 1}"]
    commands = {name: {} for name, meta in Panel.meta.items() if meta.type == "control" and name != "enable_events"}
    commands |= {
        "add_consumer": {"queue": "default"},
        "hello": {"from_node": "other", "revoked": tasks},
        "rate_limit": {"task_name": "orchmon.job", "rate_limit": "1/h"},
        "revoke": {"task_id": tasks, "terminate": True, "signal": "KILL"},
        "terminate": {"task_id": tasks, "signal": "KILL"},
    }
    assert {"shutdown", "pool_grow", "pool_shrink", "pool_restart", "cancel_consumer"} <= commands.keys()
    for name, arguments in commands.items():
        assert "takes no commands" in ask(client, NODE, name, **arguments)["error"], name

    forged = {"run": run, "order": order.id, "workflow": flow.name, "job": "A"}
    for queue in ("default", "celery", "local"):
        client.send_task("orchmon.job", kwargs=forged, queue=queue)
    with client.producer_or_acquire() as producer:
        for exchange in (wakeup.exchange(), Exchange("celery.pidbox", type="fanout", durable=False)):
            message = client.amqp.as_task_v2(tasks[0], "orchmon.job", kwargs=forged)
            producer.publish(message.body, exchange=exchange, headers=message.headers, declare=[exchange])
            producer.publish({"method": "shutdown"}, exchange=exchange, serializer="pickle")
            producer.publish("{", exchange=exchange, content_type="application/json")
        for channel in ("/0.orchmon.wakeup", "/0.celery.pidbox"):
            for text in ("no JSON", "{}", "[1]"):
                producer.channel.client.publish(channel, text)
        assert [task["id"] for task in ask(client, NODE, "active")] == tasks[:1]
        assert [producer.channel.client.llen(queue) for queue in ("default", "celery", "local")] == [1, 1, 1]

    assert (ask(client, NODE, "active_queues"), ask(client, NODE, "revoked")) == ([], [])
    (flow.folder / "go").touch()
    assert (order.rest(), flow.ran) == ("finished successful", "AB")
    assert flow.system.output.count("Workstation local is online") == 1


def test_a_worker_stops_while_its_broker_hangs(system, flow, redis, client):
    worker = system.worker(flow.id, flow.id)
    assert ask(client, f"celery@{flow.id}", "ping") == {"ok": "pong"}
    redis.process.send_signal(signal.SIGSTOP)
    try:
        assert flow.start(["A"], workstation=flow.id).rest() == "finished successful"
        assert system.end(worker) == 0
    finally:
        redis.process.send_signal(signal.SIGCONT)
