"""A job's own recovery, with real processes."""

import pytest

OK, FAILED = "finished successful", "failed"
NOWHERE = "/no/such/folder"
NOTE_CHECKPOINT = 'echo "[$ORCHMON_CHECKPOINT]" >> seen; orchmon checkpoint half'


@pytest.mark.parametrize(
    ("recovery", "a", "r", "ran", "end"),
    [
        ("stop", [1], [0], "A", FAILED),
        ("continue", [1], [0], "AB", OK),
        ("rerun", [1], [0], "AA", FAILED),
        ("RERUN SAME_WORKSTATION REPEATEVERY 0000 FOR 3 ATTEMPTS", [1, 1, 0], [0], "AAAB", OK),
        ("stop after R", [1], [0], "ARB", OK),
        ("stop after R", [1], [1], "AR", FAILED),
        ("continue after R", [1], [1], "ARB", OK),
        ("continue after R", [1], None, "A", FAILED),
        ("rerun for 2 attempts after R", [1], [0], "ARARA", FAILED),
        ("rerun for 2 attempts after R", [1], [1], "AR", FAILED),
        ({"on_failure": "restart", "attempts": 5, "only_codes": [7]}, [7, 2], [0], "AA", FAILED),
    ],
)
def test_the_recovery_table(flow, recovery, a, r, ran, end):
    recovery_job = flow.job("R", *r) if r else flow.job("R", directory=NOWHERE)
    order = flow.start(["A", "B"], {"A": flow.job("A", *a, recovery=recovery), "R": recovery_job})
    assert (order.rest(), flow.ran) == (end, ran)


def test_the_recovery_job_is_only_in_run_instances(flow):
    order = flow.start(["A", "B"], {"A": flow.job("A", 1, 0, recovery="rerun after R")}).reaches("finished")
    assert [(each["job"], each["state"]) for each in order.get()["jobs"]] == [("A", "succ"), ("B", "succ")]
    assert [run["job"] + "!" * run["recovery"] for run in order.runs()] == ["A", "R!", "A", "B"]


def test_a_recovery_job_of_another_workflow_learns_what_failed(flow, tmp_path):
    tools = flow.system.flow(tmp_path)
    script = 'echo "$ORCHMON_FAILED_JOB $ORCHMON_FAILED_RETURN_CODE $region $tool" > seen'
    tools.define(["R"], {"R": tools.job("R", then=script)}, variables={"tool": "broom"})
    jobs = {"A": flow.job("A", 7, recovery=f"stop after {tools.name}/R")}
    order = flow.start(["A", "B"], jobs, variables={"region": "emea"})
    assert (order.rest(), flow.ran, flow.lines("seen")) == (OK, "ARB", ["A 7 emea broom"])


def test_a_job_that_cannot_start_is_not_rerun(flow):
    order = flow.start(["A"], {"A": flow.job("A", directory=NOWHERE, recovery="rerun after R")})
    assert (order.rest(), order.states()) == (FAILED, [("A", "fail")])
    assert NOWHERE in flow.errors("&phase=launch")[0]["text"]


@pytest.mark.parametrize(
    ("action", "states"), [("confirm", [("A", "succ")]), ("rerun", [("A", "abend"), ("A", "succ")])]
)
def test_confirm_and_rerun_start_the_successor(flow, action, states):
    order = flow.start(["A", "B"], {"A": [1, 0]}).reaches("failed")
    path = f"/runs/{order.runs()[0]['id']}/{action}"
    flow.system.api(path, {})
    assert (order.rest(), order.states(), flow.errors()) == (OK, [*states, ("B", "succ")], [])
    assert flow.system.call(path, {})[0] == 409


def test_a_manual_restart_sets_the_count_back(flow):
    order = flow.start(["A"], {"A": flow.job("A", 1, recovery={"on_failure": "restart", "attempts": 2})})
    assert (order.rest(), flow.ran) == (FAILED, "AAA")
    assert (order.do("resume").rest(), flow.ran) == (FAILED, "AAAAAA")


def test_disable_refuses_new_orders_until_the_workflow_is_enabled(flow):
    flow.start(["A"], {"A": flow.job("A", 1, 0, recovery={"on_failure": "disable"})}).reaches("failed")
    assert flow.system.call("/orders", {"workflow": flow.name})[0] == 409
    flow.system.api("/workflows/enable", {"workflow": flow.name})
    assert flow.submit().rest() == OK


@pytest.mark.parametrize(("reset", "seen"), [(False, ["1", "1"]), (True, ["1", "2"])])
def test_active_variables_on_restart(flow, reset, seen):
    env = {"N": {"from": f"cd {flow.folder}; echo x >> taken; grep -c x taken"}}
    recovery = {"on_failure": "restart", "reset_variables": reset}
    order = flow.start(["A"], {"A": flow.job("A", 1, 0, then="echo $N >> seen", env=env, recovery=recovery)})
    assert (order.rest(), flow.lines("seen")) == (OK, seen)


def test_a_restart_gets_the_last_checkpoint(flow):
    script = (
        'echo "$ORCHMON_RESTART/$ORCHMON_CHECKPOINT/$ABAT_RESTART/$ABAT_CHECKPOINT/$ABAT_CHECKPOINTVAL" >> seen\n'
        'echo "${ORCHMON_CHECKPOINT_TIME:+set}${ABAT_CHECKPOINTTIME:+set}" >> times\n'
        'orchmon checkpoint first; abatchkpt "step $n"'
    )
    order = flow.start(["A"], {"A": flow.job("A", 1, 1, 0, then=script, recovery="rerun")}).reaches("failed")
    assert order.do("resume").rest() == OK
    assert flow.lines("seen") == ["////", "TRUE/step 1/TRUE/TRUE/step 1", "TRUE/step 2/TRUE/TRUE/step 2"]
    assert flow.lines("times") == ["", "setset", "setset"]


def test_a_fresh_resume_drops_the_checkpoint(flow):
    order = flow.start(["A"], {"A": flow.job("A", 1, 0, then=NOTE_CHECKPOINT)}).reaches("failed")
    assert (order.do("resume", fresh=True).rest(), flow.lines("seen")) == (OK, ["[]", "[]"])


@pytest.mark.parametrize(("keeps", "second"), [(False, "[]"), (True, "[half]")])
def test_keep_checkpoint_outlasts_other_steps(flow, keeps, second):
    job = flow.job("A", 1, 0, then=NOTE_CHECKPOINT, keep_checkpoint=keeps)
    order = flow.start([{"retry": ["B", "A"], "tries": 2}], {"A": job})
    assert (order.rest(), flow.lines("seen")) == (OK, ["[]", second])
