"""Neither a channel's credentials nor a command's output is shown, exported, logged or backed up."""

import gzip
import json
from importlib import import_module

import pytest
from click.testing import CliRunner
from django.apps import apps

from console.cli import cli
from notifications import channels
from notifications.models import ChannelCredential, Delivery, Destination
from notifications.queries.deliveries import problems
from notifications.queries.settings import channel_rows
from notifications.settings import general, policy
from orchestration import hooks, language
from orchestration.language import Mail
from orchestration.models import Version
from orchestration.operations import definitions
from tests.notifications.orchestrator import ADA
from tests.support.waiting import free_port, until

URL = "json://bo:hunter2@127.0.0.1:9/t0ken"
SETTINGS = "notifications: general  # Größe ✓\nchannels:\n"


def apply(text, dry_run=False):
    return definitions.apply(language.read(text), ADA, dry_run)[0]


def targets():
    return [channels.endpoint_of(channel).target.strip() for channel in general.stored().channels]


@pytest.mark.parametrize(
    "text",
    [
        f"{SETTINGS}- url: {URL}\n  on: error\n",
        f"{SETTINGS}- {{url: '{URL}', on: error}}\n",
        f'{SETTINGS}- url: "{URL[:14]}\\\n    {URL[14:]}"\n',
        f"{SETTINGS}- url: >\n    {URL}\n\n  on: error\n",
        f"{SETTINGS}- url: &hook {URL}\n- {{url: *hook, on: success}}\n",
        f"{SETTINGS}- url: {URL}\n# - url: slack://t0ken/hunter2/c\n",
        json.dumps(
            {"notifications": "general", "mail": {"to": "😀 <a@example.com>"}, "channels": {"url": URL}}, indent="\t"
        ),
    ],
)
def test_a_url_is_stored_apart_however_it_is_written(db, text):
    assert apply(text).changed
    version = Version.objects.get()
    assert not any(secret in f"{version.source} {version.data}" for secret in ("hunter2", "t0ken"))
    assert ("# Größe ✓" in version.source) == ("# Größe ✓" in text)
    assert set(targets()) == {URL}
    assert (apply(text).changed, apply(version.source).changed, ChannelCredential.objects.count()) == (False, False, 1)


@pytest.mark.parametrize(
    ("kind", "target", "is_stored_apart"),
    [
        ("url", "slack://T0KEN/B0KEN/C0KEN", True),
        ("url", "https://hooks.example.com/t0ken", True),
        ("queue", "stomp://bo:pw@mq.example.com/queue/alerts?vhost=jobs", True),
        ("command", "curl -d @- https://hooks.example.com/t0ken", True),
        ("queue", "stomp://mq.example.com/queue/alerts?vhost=jobs", False),
        ("url", "https://hooks.example.com", False),
        ("command", "to-nagios --critical", False),
        ("log_file", "/var/log/alerts", False),
    ],
)
def test_only_what_may_hold_credentials_is_stored_apart(db, kind, target, is_stored_apart):
    general.add_channel({kind: target}, ADA)
    general.set_mail(Mail(to="ops@example.com"), ADA)
    assert (general.stored().channels[0].target != target, targets()) == (is_stored_apart, [target])


def test_a_dry_run_shows_that_a_password_changes_but_neither_password(db):
    apply(f"{SETTINGS}- url: {URL}")
    result = apply(f"{SETTINGS}- url: {URL.replace('hunter2', 'hunter3')}", dry_run=True)
    assert (result.changed, "hunter" in result.before + result.document.source, targets()) == (True, False, [URL])


def test_a_placeholder_that_is_edited_or_from_elsewhere_is_refused_at_its_line(db):
    exported = apply(f"{SETTINGS}- url: {URL}").document.source
    with pytest.raises(language.Faults, match="cannot be edited"):
        apply(exported.replace("127.0.0.1", "other.example.com"))
    with pytest.raises(language.Faults) as refusal:
        apply(f"{SETTINGS}- url: slack://… (credentials 0123456789ab)")
    [fault] = refusal.value.faults
    assert (fault.line, "write the url in full" in fault.message) == (3, True)


def test_messages_wait_after_a_restore_until_the_credentials_are_applied_again(orchestrator, tmp_path):
    settings = {"channels": {"command": f"cat >> {tmp_path}/taken # https://hooks.example.com/t0ken"}}
    orchestrator.general(**settings)
    ChannelCredential.objects.all().delete()
    assert channel_rows(ADA)[1][0].error == channels.MISSING_CREDENTIALS
    assert "Command cat … cannot be used" in CliRunner().invoke(cli, ["doctor"]).stdout
    general.set_mail(Mail(), ADA)
    orchestrator.define()
    orchestrator.run(3)
    orchestrator.deliver()
    assert problems(ADA)[0].error == channels.MISSING_CREDENTIALS
    orchestrator.general(**settings)
    orchestrator.deliver(after=10)
    assert (Delivery.objects.get().state, (tmp_path / "taken").exists()) == ("sent", True)


def test_a_running_installation_shows_them_nowhere(new_system, set_up, tmp_path):
    system, closed = new_system(set_up=set_up, no_proxy="127.0.0.1"), f"127.0.0.1:{free_port()}"
    (tmp_path / "key").write_text("hunter2-in-a-file")
    failing = [
        {"url": f"json://bo:hunter2@{closed}/hunter2"},
        {"url": f"http://bo:hunter2@{closed}/hunter2?key=hunter2"},
        {"queue": f"stomp://bo:hunter2@{closed}/queue/alerts"},
        {"command": f"cat {tmp_path}/key; exit 7"},
    ]
    system.apply({"notifications": "general", "channels": failing})
    order = system.flow(tmp_path).start(["A"], {"A": [3]})

    def errors():
        return [each["error"] for found in order.notifications() for each in found["deliveries"] if each["error"]]

    until(lambda: len(errors()) == len(failing), "every channel to fail")
    assert "The command ended with exit 7." in errors()
    said = system.command("backup", tmp_path / "plain.gz").stderr
    assert "leaves out the credentials of 3 channels" in said
    system.command("backup", tmp_path / "full.gz", "--with-credentials")
    plain, full = (gzip.decompress((tmp_path / name).read_bytes()).decode() for name in ("plain.gz", "full.gz"))
    exported, doctor = system.command("export", "general").stdout, system.command("doctor", check=False).stdout
    assert "hunter2" not in f"{errors()} {exported} {doctor} {plain} {system.output}"
    assert (full.count("bo:hunter2@"), "hunter2-in-a-file" in full) == (3, False)
    assert "It printed: hunter2-in-a-file" in system.command("notifications", "test", check=False).stdout


def test_what_release_0_1_0_stored_is_taken_out_and_goes_on_working(orchestrator, monkeypatch, tmp_path):
    command = f"cd {tmp_path}; echo hunter2; test -e mended; cat >> taken # https://hooks.example.com/t0ken"
    unused = [{"url": URL, "workflow": "none"}, {"queue": "stomp://bo:hunter2@mq/queue/a", "workflow": "none"}]
    with monkeypatch.context() as as_released:
        as_released.setattr(hooks, "before_apply", [])
        orchestrator.general(channels=unused)
        orchestrator.general(channels=[{"command": command}, *unused])
    orchestrator.define()
    orchestrator.run(3)
    orchestrator.deliver()
    Delivery.objects.update(error="The command ended with exit 1: token: hunter2")
    old_key = Destination.objects.get().key

    migration = import_module("notifications.migrations.0003_store_credentials_apart")
    migration.move_credentials(apps, None)
    migration.remove_command_output(apps, None)
    policy.changed()

    stored = str([list(model.objects.values()) for model in (Version, Delivery, Destination)])
    assert not any(secret in stored for secret in ("hunter2", "t0ken", old_key))
    assert (problems(ADA)[0].error, targets()[:2]) == ("The command ended with exit 1.", [command, URL])
    assert not apply(Version.objects.filter(kind="notifications").latest("number").source).changed
    (tmp_path / "mended").touch()
    orchestrator.deliver(after=10)
    assert (Delivery.objects.get().state, (tmp_path / "taken").exists()) == ("sent", True)
