"""A job's shell, folder and large variables, and what becomes of its processes."""

import sys
from pathlib import Path

import pytest

from tests.support.waiting import alive, until

OK = "finished successful"
ONE_SET_UP = pytest.mark.parametrize("set_up", ["embedded"])  # These tests do not depend on the database.
IN_NEW_SESSION = f"{sys.executable} -Sc 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])'"


@ONE_SET_UP
def test_a_jobs_shell_outranks_the_workflows(flow):
    env = {"N": {"from": "[[ -d / ]] && yes 7 | head -1"}}
    jobs = {
        "A": {"run": "false | cat", "env": {"N": {"from": "false | cat"}}},
        "B": {"run": "import os; print(os.environ['N'])", "shell": sys.executable, "env": env},
        "C": {"run": "false | cat", "shell": "bash -e -o pipefail"},
    }
    order = flow.start(["A", "B", "C"], jobs, shell="sh -e").reaches("failed")
    assert (order.states(), order.log(1)) == ([("A", "succ"), ("B", "succ"), ("C", "abend")], "7\n")


@ONE_SET_UP
def test_keep_processes_decides_about_what_a_job_leaves_behind(flow):
    jobs = {
        "A": flow.job("A", then="(sleep 0.2; echo D >> trace; echo late) &"),
        "B": flow.job("B", then="sleep 100 & echo $! > quiet", keep_processes=False),
        "C": flow.job(
            "C", then="(until [ -e go ]; do sleep .05; done; echo on; echo on > kept) &", keep_processes=True
        ),
        "E": flow.job("E", then="sleep 100 & echo $! > left", grace="500ms"),
    }
    order = flow.start(["A", "B", "C", "E"], jobs).reaches("failed")
    (left,), (quiet,) = flow.lines("left"), flow.lines("quiet")
    assert (flow.ran, order.log(0), alive(left), alive(quiet)) == ("ADBCE", "late\n", False, False)
    assert [state for _, state in order.states()] == ["succ", "succ", "succ", "abend"]
    assert flow.errors()[0]["text"] == f"Still running 500ms after the script ended, and stopped: sleep (pid {left})"
    (flow.folder / "go").touch()
    until(lambda: flow.lines("kept"), "the kept process to go on")


@pytest.mark.parametrize(("action", "options"), [("cancel", {}), ("suspend", {"kill": True})])
def test_an_order_is_at_rest_only_when_its_daemon_has_ended(flow, action, options):
    daemon = f"""({IN_NEW_SESSION} sh -c 'trap "" TERM; echo $$ > pid; exec sleep 100' &); sleep 100"""
    order = flow.start(["A"], {"A": flow.job("A", then=daemon, grace="300ms")})
    (pid,) = until(lambda: flow.lines("pid"), "the daemon")
    order.do(action, **options)
    until(lambda: order.states() == [("A", "cancelled")], "the run to end")
    assert not alive(pid)


@ONE_SET_UP
def test_pythons_output_is_logged_before_it_is_killed(flow):
    job = {"run": "import time; print('so far'); time.sleep(100)", "shell": sys.executable}
    order = flow.start(["A"], {"A": job})
    until(lambda: order.runs() and order.log() == "so far\n", "the output")
    assert order.do("cancel").rest() == "cancelled failed"


@ONE_SET_UP
@pytest.mark.parametrize(("size", "is_exported"), [(40_000, True), (131_067, True), (131_068, False)])
def test_a_large_variable_reaches_programs_if_it_fits_and_always_the_shell_and_a_file(flow, size, is_exported):
    script = 'echo "$big" > shell; cp "$big_FILE" copy; printenv big > exported || true; test -z "$small_FILE"'
    flow.define(["A"], {"A": flow.job("A", then=script)}, variables={"big": "", "small": ""})
    big = "é" * 20_000 + "x" * (size - 40_000)
    order = flow.submit(big=big, small="x" * 32_768)
    assert (order.rest(), flow.lines("shell"), flow.lines("copy")) == (OK, [big], [big])
    assert flow.lines("exported") == ([big] if is_exported else [])
    assert ("programs get these as NAME_FILE: big" in order.log()) != is_exported


@ONE_SET_UP
def test_variables_that_together_overfill_the_environment_all_arrive(flow):
    values = {f"v{number}": f"{number:03}" * 10_000 for number in range(80)}
    script = "".join(f'echo "${name}" >> seen\n' for name in values) + "env > /dev/null || exit 1"
    flow.define(["A"], {"A": flow.job("A", then=script)}, variables=dict.fromkeys(values, ""))
    assert (flow.submit(**values).rest(), flow.lines("seen")) == (OK, list(values.values()))


@ONE_SET_UP
def test_a_directory_takes_variables_and_a_tilde(flow):
    (flow.folder / "north $").mkdir()
    jobs = {"A": {"run": "pwd -P", "directory": "/$base/${area} $$"}, "B": {"run": "pwd -P", "directory": "~"}}
    flow.define(["A", "B"], jobs, variables={"area": "north", "base": str(flow.folder)})
    order = flow.submit().reaches("finished")
    home = Path(flow.system.env.get("HOME") or Path.home())
    assert (order.log(0), order.log(1)) == (f"{flow.folder.resolve()}/north $\n", f"{home.resolve()}\n")
    assert flow.submit(area="south").reaches("failed").states() == [("A", "fail")]
    assert flow.errors()[0]["text"] == f"No such file or directory: /{flow.folder}/south $"


@ONE_SET_UP
@pytest.mark.parametrize("home", ["short", "long" * 30], ids=["short home", "long home"])
def test_a_job_that_empties_tmpdir_can_take_a_checkpoint(system, flow, tmp_path_factory, home):
    folder = tmp_path_factory.mktemp("t")
    (folder / "tmp").mkdir()
    settings = {"ORCHMON_HOME": str(folder / home), "ORCHMON_DATABASE_URL": f"sqlite:///{system.home}/orchmon.sqlite3"}
    system.worker(flow.id, flow.id, TMPDIR=str(folder / "tmp"), **settings)
    job = {"run": f'[ "$TMPDIR" = {folder}/tmp ]; rm -rf {folder}/tmp/*; orchmon checkpoint done'}
    assert flow.start(["A"], {"A": job}, workstation=flow.id).rest() == OK


@ONE_SET_UP
def test_a_probe_runs_under_the_rules_shell(flow):
    order = flow.start(["A"], {"A": (1, 0)}).reaches("failed")
    probe = f"echo >> {flow.folder}/probes; false | cat"
    rule = {"restart_rule": flow.id, "match": {"workflow": flow.name}, "probe": probe, "every": "100ms"}
    flow.system.apply(rule)
    until(lambda: len(flow.lines("probes")) > 1, "a second probe")
    assert flow.ran == "A"
    flow.system.apply(rule | {"shell": "sh -e"})
    assert order.reaches("finished").states() == [("A", "abend"), ("A", "succ")]


@ONE_SET_UP
def test_doctor_notices_that_a_workers_socket_is_gone(system, flow):
    system.worker(flow.id, flow.id)
    job = {"run": 'rm "$ORCHMON_SOCKET"; orchmon checkpoint done'}
    assert "orchmon checkpoint" not in system.command("doctor", check=False).stdout
    assert flow.start(["A"], {"A": job}, workstation=flow.id).rest() == "failed"
    report = system.command("doctor", check=False)
    assert (report.returncode, f"fail in the jobs of {flow.id}" in " ".join(report.stdout.split())) == (1, True)
