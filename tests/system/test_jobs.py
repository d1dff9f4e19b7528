"""What a job gets, how it is judged, and what it can tell the product."""

import sys

import pytest

from tests.support.system import SECRET
from tests.support.waiting import alive, until

OK = "finished successful"
NOWHERE = "/no/such/folder"


@pytest.mark.parametrize(
    ("job", "state", "code"),
    [
        ({"run": "false\necho carried on"}, "abend", 1),
        ({"run": "kill -USR1 $$"}, "abend", 138 if sys.platform == "linux" else 158),
        ({"run": "exit 5", "return_codes": {"success": "0,4..6"}}, "succ", 5),
        ({"run": "true", "return_codes": {"success": 1}}, "abend", 0),
        ({"run": "echo oops >&2"}, "succ", 0),
        ({"run": "echo oops >&2", "fail_on_stderr": True}, "abend", 0),
        ({"run": '[ -z "$(cat)" ]'}, "succ", 0),
        ({"run": '[ "$(pwd)" = / ]', "directory": "/"}, "succ", 0),
        ({"run": f"#!{sys.executable}\nraise SystemExit(6 * 7)"}, "abend", 42),
        ({"run": "#!/no/such/program\n"}, "fail", None),
        ({"run": "true", "directory": NOWHERE}, "fail", None),
        ({"run": "true", "env": {"PW": {"secret": "MISSING"}}}, "fail", None),
        ({"run": "true", "env": {"N": {"from": "exit 3"}}}, "fail", None),
    ],
)
def test_how_a_run_is_judged(flow, job, state, code):
    (run,) = flow.start(["A"], {"A": job}).reaches("failed", "finished").runs()
    assert (run["state"], run["return_code"]) == (state, code)


def test_a_timeout_ends_a_job_that_ignores_term(flow):
    job = flow.job("A", then="trap '' TERM; sleep 100 & echo $! > pid; wait", timeout="1s", grace="200ms")
    order = flow.start(["A"], {"A": job})
    assert (order.rest(), order.states()) == ("failed", [("A", "abend")])
    until(lambda: not any(map(alive, flow.lines("pid"))), "the child to end")


def test_any_bytes_can_be_logged(flow):
    order = flow.start(["A"], {"A": flow.job("A", 1, then=r"printf 'a\000b\306 é\n' >&2; printf no-newline")})
    assert order.rest() == "failed"
    assert "a\ufffdb\ufffd é" in order.log()
    assert "no-newline" in order.log()


def test_the_log_and_the_progress_show_while_the_job_runs(flow):
    order = flow.start(["A"], {"A": flow.job("A", then="echo early; orchmon progress 40 'rows read'; sleep 100")})
    until(lambda: flow.ran and "early" in order.log() and order.runs()[0]["progress"] == 40, "live output")
    assert order.do("cancel").rest() == "cancelled failed"


def test_variables_stay_text(flow):
    job = flow.job("A", then='printf "%s\\n" "$who" "$WHO" > out', env={"WHO": "$who"})
    flow.define(["A"], {"A": job}, variables={"who": "x"})
    value = "'; touch made; $(touch made) `touch made` $who ünï"
    assert (flow.submit(who=value).rest(), flow.lines("out")) == (OK, [value, value])
    assert not (flow.folder / "made").exists()
    assert flow.system.call("/orders", {"workflow": flow.name, "variables": {"LD_PRELOAD": "x"}})[0] == 422


def test_yaml_values_stay_as_written(flow):
    variables = "variables: {a: 0030, b: 10:30, c: NO, d: 1.10}"
    flow.system.apply(f"workflow: {flow.name}\n{variables}\njobs:\n  show: echo $a $b $c $d\nsteps: [show]")
    assert "0030 10:30 NO 1.10" in flow.submit().reaches("finished").log()


def test_the_environment(flow):
    env = {
        "TEXT": "${region}_1 costs $$5 after $return_code$max_tries",
        "DAY": "$order_date",
        "N": {"from": "echo ' 7 '"},
    }
    jobs = {"A": flow.job("A", 3, recovery="continue"), "B": flow.job("B", then="env > seen", env=env)}
    order = flow.start(["A", "B"], jobs, variables={"region": "emea"}).reaches("finished")
    seen = dict(line.partition("=")[::2] for line in flow.lines("seen"))
    assert (seen["region"], seen["TEXT"], seen["N"]) == ("emea", "emea_1 costs $5 after 3", "7")
    own = [seen[f"ORCHMON_{name}"] for name in ("ORDER", "RUN", "JOB", "WORKSTATION", "ORDER_DATE")]
    assert own == [str(order.id), str(order.runs()[1]["id"]), "B", "local", seen["DAY"]]
    assert not seen.keys() & {"ORCHMON_HOME", "ORCHMON_DATABASE_URL", "ORCHMON_SECRET_SFTP", "ORCHMON_RESTART"}


def test_a_secret_is_masked_even_when_it_is_written_in_pieces(flow):
    halves = 'printf "login %s" "${PW%-and*}" >&2; sleep .3; echo "-and${PW#*-and} refused" >&2'
    script = f'echo "$PW" > got; echo "with $PW"; orchmon progress 5 "$PW"; {halves}'
    order = flow.start(["A"], {"A": flow.job("A", 1, then=script, env={"PW": {"secret": "SFTP"}})}).reaches("failed")
    stored = f"{order.log()} {order.runs()} {order.history()} {flow.errors()} {order.notifications()}"
    assert flow.lines("got") == [SECRET]
    assert "refused" in flow.errors()[0]["text"]
    assert SECRET[:9] not in stored


def test_a_job_sets_declared_variables_if_it_succeeds(flow):
    jobs = {
        "A": flow.job("A", then="orchmon set one 'a b'; printf 'x\\ny\\n' | orchmon set two -"),
        "B": flow.job("B", 1, then="orchmon set one lost", recovery="continue"),
        "C": flow.job("C", then='echo "$one" > seen; orchmon set other 1 || echo refused >> seen'),
    }
    order = flow.start(["A", "B", "C"], jobs, variables={"one": "", "two": ""})
    assert (order.rest(), flow.lines("seen")) == (OK, ["a b", "refused"])
    assert order.get()["variables"]["two"].splitlines() == ["x", "y"]


def test_a_job_can_submit_an_order(flow, tmp_path):
    flow.define(["A"])
    caller = flow.system.flow(tmp_path).start(["B"], {"B": {"run": f"orchmon submit {flow.name}"}})
    assert caller.rest() == OK
    until(lambda: flow.count("finished"), "the new order")
    first, *_ = flow.system.items(f"/orders/{int(caller.log())}/events")
    assert str(caller.id) in first["actor"]


def test_a_command_in_a_job_reads_files_from_the_jobs_folder(flow):
    order = flow.start(["A"], {"A": flow.job("A", then="echo 999999 > ids; orchmon errors restart ids")})
    assert "not on the error list: 999999" in order.reaches("finished").log()
