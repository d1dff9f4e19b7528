"""Real workers, on both set-ups."""

import json

import pytest

from tests.support.mail import Mailbox, make_certificate, text_of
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


@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
def test_a_worker_signs_in_over_tls_and_shows_no_password(new_system, tmp_path, scheme):
    certificate = make_certificate(tmp_path)
    with Mailbox(scheme, certificate, login=("jobs@example.com", "not yet set")) as box:
        url = box.url.replace("//", "//jobs%40example.com:hunter2%2Fhunter2@")
        system = new_system(ORCHMON_SMTP_URL=url, SSL_CERT_FILE=str(certificate))
        flow = system.flow(tmp_path)
        order = flow.start(["A"], {"A": flow.job("A", 3, mail={"to": TO})})

        def failed_mail():
            return [mail for each in order.notifications() for mail in each["deliveries"] if mail["error"]]

        [mail] = until(failed_mail, "the refused sign-in")
        assert "refused the sign-in: 535" in mail["error"]
        box.login = ("jobs@example.com", "hunter2/hunter2")
        [message] = until(lambda: box.to(TO), "the mail")
    assert message["Subject"] == f"{flow.name} › A failed in order {order.id}"
    assert "hunter2" not in f"{mail} {system.output}"
