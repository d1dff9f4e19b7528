"""Jobs as other users, and what the jobs of a team with authors can reach. All on an installation of the test's own."""

import json
import os
import pwd
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support.flows import Order
from tests.support.system import SECRET, System
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can run a job as another user.")

TEAMS = """\
team: pay
workflows: [pay/*]
authors: [ci]
run_as: daemon
workstations: [local]
secrets: [SWIFT]
---
team: hr
workflows: [hr/*]
authors: [ci]
run_as: nobody
workstations: [local]
secrets: [PAYROLL]
"""
SWIFT, PAYROLL, CLOUD_KEY = "swift-secret-value", "payroll-secret-value", "key-of-the-workers-cloud"


@pytest.fixture(scope="module")
def public():
    """A folder that every user can enter, unlike pytest's own. So only the product's own file modes protect it."""
    folder = Path(tempfile.mkdtemp(prefix="orchmon-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@contextmanager
def installation(home, **settings):
    settings |= {"ORCHMON_SECRET_SWIFT": SWIFT, "ORCHMON_SECRET_PAYROLL": PAYROLL, "CLOUD_KEY": CLOUD_KEY}
    options = "--run-as", "daemon", "--run-as", "nobody", "--run-as", "bin"
    with System(home, *options, ORCHMON_RUN_AS_FOLDER=f"{home}-jobs", **settings) as system:
        system.command("user", "add", "ci", "--role", "member", "--no-password")
        system.authors_token = system.api("/tokens", {"user": "ci"})["token"]
        system.apply(TEAMS)
        yield system


@pytest.fixture(scope="module")
def site(public):
    with installation(public / "embedded") as running:
        yield running


@pytest.fixture
def site_on_postgresql(public, postgres):
    with installation(public / "production", ORCHMON_DATABASE_URL=postgres.new_database()) as running:
        yield running


@pytest.fixture
def folder(public):
    """Jobs of all users can write here."""
    made = Path(tempfile.mkdtemp(dir=public))
    made.chmod(0o777)
    return made


def store(site, document):
    """A team's author stores what is the team's, and the admin all else."""
    team = document.get("team") or document.get("workflow", "").partition("/")[0]
    token = None if team == "plain" else site.authors_token
    status, reply = site.call("/definitions", json.dumps({"workstation": "local"} | document), token)
    assert status == 200, reply


def start(site, name, job="true", given=None, **keys):
    store(site, {"workflow": name, "jobs": {"a": job}, "steps": ["a"]} | keys)
    return Order(site, site.api("/orders", {"workflow": name, "variables": given or {}})["id"])


def test_a_job_gets_its_users_groups_home_and_commands(site):
    script = """
        id -un; id -Gn; echo "$HOME $USER $(pwd -P)"; echo on stderr > /dev/stderr
        yes | head -1; orchmon checkpoint half; wc -c < "$large_FILE"
    """
    order = start(site, "plain/user", {"run": script, "user": "bin"}, {"large": "x" * 40_000}, variables={"large": ""})
    home = pwd.getpwnam("bin").pw_dir
    assert order.rest() == "finished successful", order.log()
    assert sorted(order.log().splitlines()) == sorted(
        ["bin", "bin", f"{home} bin {Path(home).resolve()}", "on stderr", "y", "40000"]
    )
    assert order.runs()[0]["checkpoint"] == "half"


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ({"user": "root"}, "does not run jobs as root"),
        ({"user": "sys"}, "with --run-as sys"),
        ({"user": "daemon"}, "the user daemon belongs to another team"),
        ({"user": "bin", "directory": "CLOSED"}, "Permission denied"),
    ],
)
def test_a_user_or_folder_that_is_not_allowed_ends_the_run_as_fail(site, folder, tmp_path, job, cause):
    job = {key: value.replace("CLOSED", str(tmp_path)) for key, value in job.items()}
    order = start(site, "plain/refused", {"run": f"touch {folder}/ran"} | job)
    assert (order.rest(), order.states(), list(folder.iterdir())) == ("failed", [("a", "fail")], [])
    assert cause in order.runs()[0]["text"]


def test_a_cancel_stops_all_processes_of_another_user(site, folder):
    order = start(site, "pay/sleeps", f"setsid sleep 600 & echo $! > {folder}/new; mv {folder}/new {folder}/pid; wait")
    until((folder / "pid").exists, "the job")
    order.do("cancel").reaches("cancelled")
    assert not Path("/proc", (folder / "pid").read_text().strip()).exists()


def test_everything_of_a_team_runs_as_its_user(site, folder):
    def note(what):
        return f"id -un > {folder}/{what}"

    store(
        site,
        {
            "restart_rule": "pay/again",
            "team": "pay",
            "match": {"workflow": "pay/all"},
            "probe": note("probe"),
            "every": "0.2s",
            "workstation": "local",
        },
    )
    job = {"run": f"{note('job')}; test -e {folder}/probe", "env": {"A": {"from": note("variable")}}}
    jobs = {"a": job | {"recovery": {"after": "mend"}}, "mend": note("recovery") + "; false"}
    order = start(site, "pay/all", workstation="local", jobs=jobs, steps=[{"wait": {"command": note("wait")}}, "a"])
    order.reaches("finished")
    ran_as = {file.name: file.read_text() for file in folder.iterdir()}
    assert ran_as == dict.fromkeys(["wait", "variable", "job", "recovery", "probe"], "daemon\n")


def test_a_team_waits_for_and_watches_only_files_that_its_user_can_see(site, folder):
    for name, mode in (("open", 0o755), ("closed", 0o700)):
        (folder / name).mkdir(mode)
        (folder / name / f"in-{name}.csv").touch()

    def wait_in(name, workflow):
        return start(site, workflow, steps=[{"wait": {"file": f"{folder}/{name}/*.csv", "stable": "0s"}}, "a"])

    refused, admins, allowed = (
        wait_in("closed", "pay/closed"),
        wait_in("closed", "plain/closed"),
        wait_in("open", "pay/open"),
    )
    for name in ("open", "closed"):
        trigger = {"file": f"{folder}/{name}/*.csv", "stable": "0s"}
        store(site, {"workflow": f"pay/on-{name}", "trigger": trigger, "jobs": {"a": "true"}, "steps": ["a"]})

    assert (admins.rest(), allowed.rest()) == ("finished successful", "finished successful")
    until(lambda: "Permission denied" in str(site.items(f"/orders/{refused.id}/waits")), "the wait's problem")
    until(lambda: "Permission denied" in str(site.items("/triggers?workflow=pay/on-closed")), "the trigger's problem")
    until(lambda: site.items("/orders?workflow=pay/on-open"), "the order for the open file")
    assert (refused.get()["state"], site.items("/orders?workflow=pay/on-closed")) == ("waiting", [])


@pytest.mark.parametrize("which", ["site", "site_on_postgresql"], ids=["embedded", "production"])
def test_a_teams_job_reads_nothing_that_is_not_its_own(request, which, folder):
    """Two other jobs are running meanwhile, each with a secret, a script, a large variable and much output."""
    site = request.getfixturevalue(which)
    stay = f"# {{}}\nseq 300000; touch {folder}/{{}}; until [ -e {folder}/done ]; do sleep 0.1; done"
    large = {"given": {"large": "large-value-" * 4000}, "variables": {"large": ""}}
    others = [
        start(
            site, "hr/victim", {"run": stay.format("script-of-hr", "hr"), "env": {"P": {"secret": "PAYROLL"}}}, **large
        ),
        start(
            site,
            "plain/victim",
            {"run": stay.format("script-of-admin", "admin"), "env": {"S": {"secret": "SFTP"}}},
            **large,
        ),
    ]
    until(lambda: (folder / "hr").exists() and (folder / "admin").exists(), "the other jobs")
    roots = site.home, Path(site.env["ORCHMON_RUN_AS_FOLDER"])
    files = [path for root in roots for path in root.rglob("*") if path.is_file() and path.name != "output.txt"]
    private = [path for path in files if path.parent.name != "bin" and path.stat().st_size]
    assert {"secret-key", "large.txt"} <= {path.name for path in private}
    processes = [psutil.Process(site.up.pid), *psutil.Process(site.up.pid).children(recursive=True)]
    private += [Path(f"/proc/{each.pid}/{name}") for each in processes for name in ("environ", "mem", "fd", "cwd/")]
    (folder / "paths").write_text("\n".join(map(str, private)) + "\n")
    (folder / "arguments").write_text("\n".join(f"/proc/{each.pid}/cmdline" for each in processes) + "\n")

    # What it finds goes to files, where nothing is masked.
    spy = f"""
        cd {folder}; env > seen
        while read -r path; do cat "$path" >> seen 2>/dev/null || :; done < arguments
        while read -r path; do if [ -r "$path" ] || [ -w "$path" ]; then echo "$path"; fi; done < paths > reached
        echo "$OWN {PAYROLL}"
    """
    order = start(site, "pay/spy", {"run": spy, "env": {"OWN": {"secret": "SWIFT"}}})
    outcome = order.rest()
    (folder / "done").touch()
    seen = (folder / "seen").read_text(errors="replace")
    assert (outcome, (folder / "reached").read_text(), SWIFT in seen) == ("finished successful", "", True)
    forbidden = [PAYROLL, SECRET, CLOUD_KEY, "script-of-", "large-value", "ORCHMON_HOME", "postgres:"]
    assert [each for each in forbidden if each in seen] == []
    assert order.log() == f"******** {PAYROLL}\n"  # A mask would tell it that it has guessed right.
    assert [each.rest() for each in others] == ["finished successful"] * 2


def test_commands_in_a_teams_job_have_the_teams_rights(site, folder):
    failed = start(site, "plain/fails", "false").reaches("failed")
    admins = start(
        site, "plain/runs", f"echo $ORCHMON_SOCKET > {folder}/socket; until [ -e {folder}/done ]; do sleep 0.1; done"
    )
    until(lambda: (folder / "socket").exists() and (folder / "socket").read_text(), "the admin's job")
    store(site, {"workflow": "pay/called", "jobs": {"a": "true"}, "steps": ["a"]})
    as_the_admins_job = f"ORCHMON_RUN={admins.runs()[0]['id']}"
    tries = {
        "orchmon submit pay/called --wait > /dev/null": "",
        "orchmon submit plain/fails": "no workflow 'plain/fails'",
        "orchmon errors list --workflow plain/fails": "no workflow 'plain/fails'",
        f"echo {failed.id} | orchmon errors restart": "Restarted 0 orders",
        f"orchmon errors restart {site.home}/secret-key": "give the file on stdin",
        "orchmon post rates-fixed": "rates-fixed",
        f"{as_the_admins_job} orchmon submit plain/fails": "This run is over",
        f"{as_the_admins_job} ORCHMON_SOCKET=$(cat {folder}/socket) orchmon checkpoint x": "Permission denied",
    }
    script = "".join(f"({line}) > {folder}/{number} 2>&1 || :\n" for number, line in enumerate(tries))
    outcome = start(site, "pay/commands", script).rest()
    (folder / "done").touch()
    said = {line: (folder / str(number)).read_text() for number, line in enumerate(tries)}
    assert (outcome, {line: text for line, text in said.items() if tries[line] not in text}) == (
        "finished successful",
        {},
    )
    assert "Posted" not in said["orchmon post rates-fixed"]
    assert (len(site.items("/orders?workflow=plain/fails")), len(failed.runs())) == (1, 1)
    assert [each["outcome"] for each in site.items("/orders?workflow=pay/called")] == ["successful"]


def test_an_authors_workflow_never_runs_as_the_worker(site, folder):
    """The team moves to a workstation whose worker has no --run-as, and is then removed."""
    team = {"team": "gone", "workflows": ["gone/*"], "authors": ["ci"], "run_as": "bin", "workstations": ["plain"]}
    site.apply(team)
    workflow = {"workflow": "gone/a", "workstation": "plain", "jobs": {"a": f"touch {folder}/ran"}, "steps": ["a"]}
    assert site.call("/definitions", json.dumps(workflow), site.authors_token)[0] == 200
    order = Order(site, site.api("/orders", {"workflow": "gone/a"})["id"])
    site.api("/definitions/remove", {"name": "gone/a"})
    site.api("/definitions/remove", {"name": "gone", "kind": "team"})
    site.worker("plain", "plain")
    assert (order.rest(), order.states(), list(folder.iterdir())) == ("failed", [("a", "fail")], [])


def test_an_open_order_loses_a_secret_that_a_team_has_taken_since(site):
    order = start(
        site, "plain/old", {"run": "true", "env": {"S": {"secret": "LATER"}}}, steps=[{"wait": {"event": "go"}}, "a"]
    )
    site.api("/definitions/remove", {"name": "plain/old"})
    site.apply({"team": "later", "workflows": ["later/*"], "secrets": ["LATER"]})
    order.reaches("waiting").do("release").reaches("failed")
    assert "belongs to a team" in order.runs()[0]["text"]
