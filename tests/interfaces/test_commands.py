import getpass
import json

import pytest

from console.accounts import tokens, users
from console.cli import actions
from console.cli.group import MODULES
from orchestration.models import Order

SMALL = "# Café\nworkflow: small\njobs: {a: 'true'}\nsteps: [a]\n"


@pytest.mark.parametrize("name", [*MODULES, *actions.COMMANDS])
def test_every_command_has_an_example(orchmon, name):
    assert f"orchmon {name}" in " ".join(orchmon(name, "--help").stdout.partition("Example")[2].split())


def test_faults_of_all_files_come_with_file_and_line(orchmon, tmp_path):
    (tmp_path / "good.yaml").write_text(SMALL)
    (tmp_path / "bad.YML").write_text(SMALL.replace("[a]", "[b]"))
    (tmp_path / "wide.yaml").write_text(SMALL, encoding="utf-16")
    (tmp_path / ".swap.yaml").write_text("{")
    for verb in ("validate", "apply"):
        lines = orchmon(verb, tmp_path, tmp_path / "gone.yaml", code=1).stderr.replace(f"{tmp_path}/", "").splitlines()
        assert [line.split(": ")[0] for line in lines] == ["bad.YML:4", "wide.yaml:1", "gone.yaml", "3 faults."]
    orchmon("export", "small", code=1)


def test_a_name_in_two_files_is_a_fault_but_a_file_named_twice_is_not(orchmon, tmp_path):
    (tmp_path / "a.yaml").write_text(SMALL)
    orchmon("validate", tmp_path, tmp_path / "a.yaml")
    (tmp_path / "b.yaml").write_text(SMALL)
    assert "b.yaml:2: small is defined twice" in orchmon("validate", tmp_path, code=1).stderr


def test_a_file_from_windows_is_the_same_definition(orchmon):
    assert orchmon("apply", "-", stdin=SMALL).stdout == "workflow small: version 1, new\n"
    assert "unchanged" in orchmon("apply", "-", stdin=SMALL.replace("\n", "\r\n").encode("utf-8-sig")).stdout
    assert orchmon("export", "small").stdout == SMALL


def test_a_dry_run_shows_the_difference_and_the_starts(orchmon):
    changed = orchmon("export", "nightly").stdout.replace("30 2", "45 3")
    shown = orchmon("apply", "-", "--dry-run", stdin=changed).stdout
    assert ('+schedule: {cron: "45 3' in shown, shown.count("03:45 Asia/Kolkata")) == (True, 3)
    assert "02:30 Asia/Kolkata" in orchmon("workflows").stdout


def test_a_dash_is_stdin_whatever_the_working_directory(orchmon, tmp_path, monkeypatch):
    (tmp_path / "-").mkdir()
    monkeypatch.chdir(tmp_path)
    assert "small" in orchmon("apply", "-", stdin=SMALL).stdout


def test_a_backup_that_cannot_be_begun_names_the_file_that_was_asked_for(orchmon, tmp_path):
    path = tmp_path / ("n" * 250)  # This leaves no room for the temporary file's suffix.
    assert orchmon("backup", path, code=1).stderr == f"Error: {path}: File name too long.\n"


def test_the_history_names_the_person_behind_sudo(orchmon):
    number = int(orchmon("submit", "shop/idle", SUDO_USER="ada").stdout)
    assert Order.objects.get(id=number).submitted_by == "ada (command line)"


def test_submit_prints_the_id_and_names_who_did_it(orchmon, monkeypatch):
    monkeypatch.delenv("SUDO_USER", raising=False)
    own = orchmon("submit", "shop/idle", "region=a=b", "region=c", "--start-at", "2099-01-01T00:00+01:00").stdout
    order = json.loads(orchmon("show", own, "--json").stdout)
    assert (order["variables"], order["state"]) == ({"region": "a=b\nc"}, "pending")
    assert order["submitted_by"] == f"{getpass.getuser()} (command line)"
    called = orchmon("submit", "shop/idle", ORCHMON_CALLER="order 17").stdout
    assert Order.objects.get(id=int(called)).submitted_by == "order 17"


def test_waiting_for_a_failure_exits_1_with_its_cause(orchmon):
    assert "out of paper" in orchmon("submit", "shop/broken", "--wait", code=1).stderr


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("sumbit", 2, "Did you mean 'submit'?"),
        ("submit nighty", 1, "Did you mean 'nightly'?"),
        ("submit nightly region", 2, "is not NAME=VALUE"),
        ("submit nightly --start-at soon", 2, "is not a time"),
        ("submit \udcff", 1, "not UTF-8"),
        ("runs --job \udcff", 1, "not UTF-8"),
        (f"cancel {2**70}", 2, "is not an id"),
        ("cancel 999", 1, "There is no order 999."),
        ("confirm 999", 1, "There is no run 999."),
        ("log 999", 1, "There is no run 999."),
        ("drain nowhere", 1, "no workstation 'nowhere'"),
        ("purge --days nan", 2, "not a number"),
        ("token create nobody", 1, "no user 'nobody'"),
        ("checkpoint half", 1, "only inside a job"),
    ],
)
def test_a_mistake_gets_its_cause(orchmon, words, code, cause):
    assert cause in orchmon(*words.split(), code=code).stderr


def test_an_action_does_what_it_can_and_exits_1_for_the_rest(orchmon, order_of):
    (idle,), broken = order_of("shop/idle"), order_of("shop/broken", 2)
    assert orchmon("resume", broken[0], "--skip", "--dry-run").stdout == f"Order {broken[0]} would run mend.\n"
    assert "and then fail: out of paper" in orchmon("resume", broken[0], "--dry-run").stdout
    said = orchmon("resume", idle, *broken, "--skip", code=1).stderr
    assert (f"Order {idle}: It is running" in said, "Resumed 2 orders, and skipped 1." in said) == (True, True)
    orchmon("cancel", "-", stdin=orchmon("orders", "--workflow", "shop/b*", "--ids").stdout)
    assert [each["id"] for each in json.loads(orchmon("orders", "--state", "CANCELLED", "--json").stdout)] == broken[
        ::-1
    ]
    assert int(orchmon("resubmit", broken[0]).stdout) > broken[1]
    assert "Purged 2 orders" in orchmon("purge", "--days", 0).stderr


def test_a_list_is_cut_aloud_but_its_ids_never_are(orchmon, order_of):
    ids = order_of("shop/idle", 1001)
    cut = orchmon("orders")
    assert (len(cut.stdout.splitlines()), "--limit" in cut.stderr) == (50, True)
    assert orchmon("orders", "--ids").stdout.split() == [str(number) for number in ids[::-1]]
    assert len(json.loads(orchmon("runs", "--limit", 3, "--json").stdout)) == 3


def test_the_error_list_pipes_into_restart(orchmon, order_of):
    first, second = order_of("shop/broken", 2)
    assert orchmon("errors", "list", "--ids").stdout == f"{first}\n{second}\n"
    assert orchmon("errors", "list", "--phase", "run", "--json").stdout == "[]\n"
    assert orchmon("errors", "groups").stdout.startswith("2\t")
    listed = f" {first}\r\n\r\n999999\r\n"
    done = orchmon("errors", "restart", "--json", stdin=listed.encode("utf-8-sig"))
    assert json.loads(done.stdout) == {"restarted": [first], "ignored": ["999999"]}
    assert "UTF-8" in orchmon("errors", "restart", stdin=listed.encode("utf-16"), code=1).stderr
    assert orchmon("errors", "restart").stdout == "Restarted 0 orders.\n"


def test_a_typo_among_workflows_disables_none(orchmon):
    orchmon("disable", "nightly", "nighty", code=1)
    orchmon("submit", "nightly")


def test_users_and_tokens_are_managed(orchmon):
    orchmon("user", "add", "ada", "--role", "operator", "--password-stdin", stdin="a long secret\r\n")
    orchmon("user", "add", "robot")
    assert (users.find("ada").check_password("a long secret"), users.find("robot").has_usable_password()) == (
        True,
        False,
    )
    orchmon("user", "password", "robot", code=2)
    orchmon("user", "role", "robot", "admin")
    secret = orchmon("token", "create", "robot", "--name", "ci").stdout.removesuffix("\n")
    assert tokens.user_of(secret).is_admin
    (token,) = json.loads(orchmon("token", "list", "robot", "--json").stdout)
    orchmon("token", "revoke", token["id"])
    orchmon("user", "deactivate", "ada")
    assert (tokens.user_of(secret), orchmon("user", "list").stdout) == (
        None,
        "ada\toperator\tno\t-\nrobot\tadmin\tyes\t-\n",
    )
