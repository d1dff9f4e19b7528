import json
import os

import pytest

from notifications import channels
from notifications.channels.credentials import hide
from notifications.failures import DeliveryError
from orchestration.hidden_text import MASK
from orchestration.language import Channel
from tests.notifications.orchestrator import ADA, WORKFLOW
from tests.support.waiting import alive, until

pytestmark = pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")  # Apprise imports it


def send(kind, target):
    return channels.send_test(Channel(kind=kind, target=target), ADA)


def test_a_file_and_a_command_get_each_notification_that_they_ask_for_once(orchestrator, tmp_path):
    file, piped, other = (tmp_path / name for name in ("file", "piped", "other"))
    orchestrator.general(
        channels=[
            {"log_file": str(file)},
            {"log_file": str(file), "on": "error", "workflow": "finance/*"},
            {"command": f"cat >> {piped}", "on": "warning"},
            {"log_file": str(other), "workflow": "edi/*"},
        ]
    )
    orchestrator.define()
    orders = [orchestrator.run(code, text="$(touch x)\n€") for code in (3, 3, 1)]
    orchestrator.deliver()
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    assert [(each["type"], each["order"]) for each in lines] == list(
        zip(["error", "error", "warning"], orders, strict=True)
    )
    expected = {"final": True, "workflow": WORKFLOW, "job": "load", "text": "$(touch x)\n€", "acknowledged_by": None}
    assert lines[0].items() >= expected.items()
    assert json.loads(piped.read_text()) == lines[2]
    assert not other.exists()


def test_a_command_gets_none_of_the_products_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("ORCHMON_SECRET_SFTP", "hunter2")
    monkeypatch.setenv("REGION", "emea")
    assert send("command", f"env | grep -e ^ORCHMON_ -e ^REGION= > {tmp_path}/seen") == "The command ended with exit 0."
    assert (tmp_path / "seen").read_text() == "REGION=emea\n"


def test_a_failing_commands_output_is_kept_apart_from_the_error():
    with pytest.raises(DeliveryError, match=r"^The command ended with exit 2\.$") as failure:
        send("command", r"printf 'monitor\0\377\ndown' >&2; exit 2")
    assert failure.value.output == "monitor \ufffd down"


def test_a_hanging_command_is_killed_with_its_children(monkeypatch, tmp_path):
    monkeypatch.setattr(channels, "TIMEOUT", 1)
    with pytest.raises(DeliveryError, match="stopped after 1 s"):
        send("command", f"sleep 600 & echo $! >> {tmp_path}/pids; wait")
    until(lambda: not any(alive(pid) for file in tmp_path.iterdir() for pid in file.read_text().split()))


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(DeliveryError, match="missing/alerts cannot be written: No such file"):
        send("log_file", f"{tmp_path}/missing/alerts")
    os.mkfifo(tmp_path / "unread")
    with pytest.raises(DeliveryError, match="unread cannot be written"):
        send("log_file", f"{tmp_path}/unread")


def test_half_a_line_from_a_full_disk_does_not_spoil_the_next(tmp_path):
    (file := tmp_path / "alerts").write_text('{"id":')
    for _ in range(2):
        send("log_file", str(file))
    assert [json.loads(line)["type"] for line in file.read_text().splitlines()[1:]] == ["test", "test"]


@pytest.mark.parametrize(
    ("kind", "target", "cause"),
    [
        ("url", {"secret": "NONE"}, "ORCHMON_SECRET_NONE is not set on"),
        ("url", "nonsense://bo:hunter2@127.0.0.1", "does not know this kind of URL"),
        ("queue", "stomp://bo:hunter2@127.0.0.1", "names a host and a destination"),
        ("queue", "stomp://bo:hunter2/x@127.0.0.1/queue/a", "Port could not be cast"),
    ],
)
def test_a_channel_that_cannot_work_says_why_without_its_password(kind, target, cause):
    with pytest.raises(DeliveryError, match=cause) as failure:
        send(kind, target)
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize(
    ("kind", "target", "label"),
    [
        (
            "queue",
            "stomp://bo:p@ss@mq.example.com:61613/queue/alerts",
            "Queue stomp://mq.example.com:61613/queue/alerts",
        ),
        ("queue", "stomp://bo:12/34@mq.example.com/queue/alerts", "Queue stomp://…"),
        ("url", "slack://T0KEN/B0KEN/C0KEN", "URL slack://…"),
        ("url", "jsons://bo:pw@hooks.example.com/t0ken?key=k", "URL jsons://hooks.example.com/…"),
        ("url", "json://hooks.example.com?key=a@s3cret", "URL json://…"),
        ("url", {"secret": "SLACK"}, "URL in the secret SLACK"),
        ("command", "to-nagios --token t0ken", "Command to-nagios …"),
        ("command", "TOKEN=t0ken to-nagios", "Command …"),
    ],
)
def test_a_label_holds_no_credentials(kind, target, label):
    assert channels.label(Channel(kind=kind, target=target)) == label


def test_an_error_loses_every_spelling_of_a_credential():
    text = "mq refused bo with p%40ss (p@ss, Basic Ym86cEBzcw==) on board"
    hidden = hide(text, "stomp://bo:p%40ss@mq/queue/a", public="stomp://mq/queue/a")
    assert hidden == f"mq refused {MASK} with {MASK} ({MASK}, Basic {MASK}) on board"
