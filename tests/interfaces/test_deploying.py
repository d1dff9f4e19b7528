"""Deploying from files, through the command and the API of a running installation."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from orchestration import language
from orchestration.operations import definitions
from orchestration.principal import Principal
from tests.operations.test_deploying import workflow
from tests.support.flows import Order
from tests.support.system import ORCHMON


def test_a_corrected_name_is_noticed_checked_renamed_and_pruned(system, tmp_path):
    def apply(*options):
        done = system.command("apply", tmp_path, *options, check=False)
        return done.returncode, done.stdout + done.stderr

    (tmp_path / "a.yaml").write_text(workflow("pay/tpyo"))
    (tmp_path / "b.yaml").write_text(workflow("pay/gone"))
    apply()
    (tmp_path / "a.yaml").write_text(workflow("pay/typo"))
    (tmp_path / "b.yaml").unlink()
    code, output = apply("--dry-run")
    assert (code, "a.yaml no longer holds the workflow pay/tpyo" in output) == (0, True)
    assert "add 'renamed_from: pay/tpyo' to its successor. To remove it, add --prune pay/tpyo" in output

    (tmp_path / "a.yaml").write_text(workflow("pay/typo", "renamed_from: pay/tpyo"))
    differences = "workflow pay/typo: still stored as pay/tpyo\nworkflow pay/gone: stored, but not in the files\n"
    assert apply("--check") == (1, f"{differences}2 differences.\n")
    changes = "workflow pay/typo: version 2, renamed from pay/tpyo\nworkflow pay/gone: removed\n"
    assert apply("--prune", "pay/*") == (0, changes)
    assert [each["name"] for each in system.items("/workflows?workflow=pay/*&removed=true")] == ["pay/gone"]

    system.api("/workflows/disable", {"workflow": "pay/typo"})
    assert apply("--check") == (0, "workflow pay/typo: disabled (by admin)\nThe stored definitions match the files.\n")


def test_the_api_names_and_prunes_what_a_file_no_longer_holds(system):
    system.api("/definitions?file=a.yaml", workflow("api/old"))
    old = [{"kind": "workflow", "name": "api/old"}]
    assert system.api("/definitions?file=a.yaml", workflow("api/new"))["left_behind"] == old
    assert system.api("/definitions?prune=api/*", workflow("api/new"))["removed"] == old
    assert [each["name"] for each in system.items("/workflows?workflow=api/*")] == ["api/new"]


def test_mistaken_submissions_are_refused(system):
    system.apply(workflow("w", "variables: {file: a}"))
    system.api("/orders", {"workflow": "w", "key": "k"})
    assert system.call("/orders", {"workflow": "w", "key": "k", "variables": {"file": "b"}})[0] == 409
    assert system.call("/orders", {"workflow": "w", "start_at": "2020-01-01T00:00Z"})[0] == 422
    assert system.command("submit", "w", "--start-at", "2131-05-01", check=False).returncode == 2
    assert len(system.items("/orders?workflow=w")) == 1


def test_an_author_deploys_over_http_and_reaches_only_the_teams_own(orchmon, remote, tmp_path):
    def write(file, name, keys=""):
        (tmp_path / file).write_text(f"workflow: {name}\nworkstation: pay\njobs: {{a: x}}\nsteps: [a]\n{keys}")

    def apply(*options, code=0):
        return orchmon("apply", tmp_path, "--prune", "*", *options, code=code, **author).output

    def workflows():
        return {each["name"]: each for each in json.loads(orchmon("workflows", "--json").stdout)}

    author = remote("member", "ci")
    orchmon("apply", "-", stdin="{team: pay, workflows: pay/*, authors: ci, run_as: payrun, workstations: pay}")
    write("a.yaml", "pay/old"), write("b.yaml", "pay/gone")
    apply()
    order, before = orchmon("submit", "pay/old", **author).stdout, workflows()
    orchmon("disable", "pay/old", **author)

    (tmp_path / "b.yaml").unlink()
    write("a.yaml", "pay/new", "renamed_from: pay/old"), write("c.yaml", "shop/idle")
    apply(code=1)
    (tmp_path / "c.yaml").unlink()
    changes = "workflow pay/new: version 2, renamed from pay/old\n", "workflow pay/gone: removed\n"
    assert all(line in apply("--dry-run") for line in changes)
    assert "still stored as pay/old\nworkflow pay/gone: stored, but not in the files\n" in apply("--check", code=1)
    assert workflows().keys() == before.keys()

    assert apply() == "".join(changes)
    assert workflows().keys() == before.keys() - {"pay/old", "pay/gone"} | {"pay/new"}
    assert json.loads(orchmon("show", order, "--json", **author).stdout)["workflow"] == "pay/new"
    assert apply("--check") == "workflow pay/new: disabled (by ci)\nThe stored definitions match the files.\n"

    edited = language.read((tmp_path / "a.yaml").read_text().replace("a: x", "a: y"))
    definitions.apply(edited, Principal("ann"), from_console=True)
    assert "pay/new: differs from version 3, edited in the console by ann" in apply("--check", code=1)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can run a job as another user.")
def test_the_recipe_for_ci_works_as_it_is_written(new_system, tmp_path):
    """Only the user differs, since the machine has no `payrun`."""
    embedded = new_system()  # The other tests leave workflows in pay/, which the team would not allow.

    def run(script, environment):
        command = ["bash", "-e", "-c", script.replace("payrun", "daemon")]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    recipe = (Path(__file__).parents[2] / "docs" / "deploying-from-ci.md").read_text()
    by_the_admin, *in_the_pipeline = re.findall(r"```sh\n(.*?)```", recipe, re.DOTALL)
    path = {"PATH": f"{Path(ORCHMON).parent}:{os.defpath}"}
    with tempfile.TemporaryDirectory() as public:
        Path(public).chmod(0o755)
        worker = embedded.worker("pay-1", "pay-linux", ORCHMON_RUN_AS="daemon", ORCHMON_RUN_AS_FOLDER=public)
        token = run(by_the_admin, embedded.env | path).split()[-1]
        said = run("".join(in_the_pipeline), path | {"ORCHMON_URL": embedded.url, "ORCHMON_TOKEN": token})
        embedded.end(worker)
    assert Order(embedded, int(said.split()[-1])).log() == "paying as daemon\n"
