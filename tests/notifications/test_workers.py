"""Real workers, on both set-ups."""

import json

import pytest

from tests.support.mail import Mailbox, text_of
from tests.support.system import SECRET
from tests.support.waiting import until

TO = "dba@example.com"


@pytest.fixture
def box():
    with Mailbox() as running:
        yield running


def test_three_workers_send_each_message_once_and_no_secret(new_system, set_up, box, tmp_path):
    system = new_system(set_up=set_up, ORCHMON_SMTP_URL=box.url, ORCHMON_DIGEST_SECONDS="0.2")
    for name in ("second", "third"):
        system.worker(name)
    system.apply({"notifications": "general", "mail": {"to": TO}, "channels": {"log_file": f"{tmp_path}/alerts"}})
    flow = system.flow(tmp_path)
    flow.define(["A"], {"A": {"run": 'echo "$KEY is refused" >&2; exit 1', "env": {"KEY": {"secret": "SFTP"}}}})
    orders = flow.batch([{}] * 300)

    def deliveries():
        listed = system.items("/notifications")
        found = [each for notification in listed for each in notification["deliveries"]]
        return len(found) == 600 and all(each["state"] == "sent" for each in found) and found

    mails = {each["id"] for each in until(deliveries, "all messages to be sent", every=0.3) if each["recipients"]}
    assert sorted(json.loads(line)["order"] for line in flow.lines("alerts")) == orders
    assert len(box.to(TO)) == len(mails)
    everything = "".join(flow.lines("alerts")) + "".join(text_of(each) + text_of(each, "html") for each in box.to(TO))
    assert "is refused" in everything
    assert SECRET not in everything


def test_a_message_outlives_the_worker_that_was_sending_it(new_system, set_up, tmp_path):
    system = new_system(set_up=set_up, ORCHMON_LEASE_SECONDS="4")
    flow = system.flow(tmp_path)
    crash = f"cd {tmp_path}; if mkdir crashed; then kill -KILL $PPID; else cat >> taken; fi"
    system.apply({"notifications": "general", "channels": {"command": crash, "workflow": flow.name}})
    system.worker("second")
    order = flow.start(["A"], {"A": [3]})
    assert json.loads(until(lambda: flow.lines("taken"), "the message")[0])["order"] == order.id
    assert (tmp_path / "crashed").is_dir()
