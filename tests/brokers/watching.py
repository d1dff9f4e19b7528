"""Looks at an installation as Celery's tools do, through its broker."""

import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial

import redis
from celery import Celery
from kombu import Consumer, Queue

from orchestration import broker, wakeup
from tests.support.waiting import until

CELERY = [sys.executable, "-m", "celery", "-A", "orchestration"]


@contextmanager
def celery_worker(flow, *options):
    with (flow.folder / "output").open("w") as output:
        command = [*CELERY, "worker", *options]
        worker = subprocess.Popen(command, env=flow.system.env, cwd=flow.folder, stdout=output, stderr=output)
    try:
        yield worker
    finally:
        flow.system.stop(worker)


def celery_client(url):
    parsed = broker.parse(url)
    client = Celery(set_as_current=False, broker=parsed.url)
    client.conf.update(broker_transport_options=parsed.transport_options, broker_use_ssl=parsed.tls or False)
    return client


def ask(client, node, command, **arguments):
    """Returns the node's reply. It asks again until the node listens."""
    options = {"destination": [node], "reply": True, "limit": 1, "timeout": 2}

    def replies():
        with suppress(redis.ConnectionError):  # Sentinel drops all clients during a failover.
            return client.control.broadcast(command, arguments, **options)

    return until(replies, f"a reply to {command}")[0][node]


@contextmanager
def capturing_events(client):
    """Gives a function that returns all events so far."""
    events = []
    with client.connection_for_read() as connection:
        receiver = client.events.Receiver(connection, handlers={"*": events.append})

        def so_far():
            with suppress(TimeoutError):
                connection.drain_events(timeout=0.1)
            return events

        with receiver.get_consumers(partial(Consumer, connection), connection.default_channel)[0]:
            until(so_far, "a heartbeat")
            yield so_far


def check_that_the_broker_carries_everything(system, flow):
    """An order runs, its wake-up passes through the broker, and Celery's `inspect` sees its job."""
    url = system.env["ORCHMON_BROKER_URL"]
    with celery_client(url) as client, broker.parse(url).connection() as connection:
        assert ask(client, "celery@local", "ping") == {"ok": "pong"}
        wakeups = []
        queue = Queue(flow.id, wakeup.exchange(), durable=False, exclusive=True, auto_delete=True)
        with connection.Consumer(queue, no_ack=True, callbacks=[lambda body, _: wakeups.append(body)]):

            def drain():
                with suppress(TimeoutError):
                    connection.drain_events(timeout=0.1)
                return wakeups

            drain()  # On Redis, this is what subscribes.
            flow.define(["A"], {"A": flow.job("A", then="until [ -e go ]; do sleep 0.05; done")})
            order_id = int(system.command("submit", flow.name).stdout)
            target, sender = until(drain, "the wake-up")[0]
            assert (target, sender.split()[0]) == ("default", "#from")
        (active,) = until(lambda: ask(client, "celery@local", "active"), "the job to be active")
        assert active["kwargs"]["order"] == order_id
    (flow.folder / "go").touch()
    until(lambda: flow.count("finished"), "the order to finish")
