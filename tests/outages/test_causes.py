"""The cause of a failure, through the running product."""

NOISE = "ERROR StatusLogger No log4j2 configuration file found"


def fail(flow, **variables):
    order = flow.submit(**variables).reaches("failed")
    return next(each for each in flow.errors() if each["order"] == order.id)


def test_a_cause_on_stdout_is_the_text_and_is_in_the_stack(flow):
    flow.define(["A"], {"A": {"run": "printf 'ERROR:\\nORA-12170: timeout\\n'; echo 'Cleaning up' >&2; exit 1"}})
    entry = fail(flow)
    assert entry["text"] == "ERROR: ORA-12170: timeout"
    assert sorted(entry["stack"]) == ["Cleaning up", "ERROR:", "ORA-12170: timeout"]


def test_a_line_that_successes_print_is_passed_over_and_signatures_stay(flow):
    script = f'[ -z "$why" ] || echo "$why" >&2; echo "{NOISE}" >&2; [ -z "$why" ]'
    flow.define(["A"], {"A": {"run": script}}, variables={"why": ""}, workstation=flow.id)
    first = flow.system.worker("first", flow.id)
    before_any_success = fail(flow, why="the share is gone")
    assert flow.submit().rest() == "finished successful"
    after = fail(flow, why="the ledger is open")
    assert (before_any_success["text"], after["text"]) == (NOISE, "the ledger is open")

    flow.system.stop(first)
    flow.system.worker("second", flow.id)
    assert fail(flow, why="the share is gone")["signature"] == before_any_success["signature"]
    assert fail(flow, why="the ledger is open")["signature"] == after["signature"]
    assert fail(flow, why="the moon is blue")["text"] == "the moon is blue"


def test_a_jobs_own_pattern_goes_before_the_ranking(flow):
    job = {"run": 'echo "$said"; echo "fatal: the link is down" >&2; exit 1', "cause": r"^RC=\d+"}
    flow.define(["A"], {"A": job}, variables={"said": ""})
    assert fail(flow, said="RC=8 ledger")["text"] == "RC=8 ledger"
    assert fail(flow, said="nothing")["text"] == "fatal: the link is down"


def test_the_api_the_command_and_doctor_name_a_probe_that_cannot_run(flow):
    system, problem = flow.system, f"there is no workstation or pool '{flow.id}'"
    system.apply({"restart_rule": flow.id, "match": {"workflow": flow.name}, "probe": "true", "workstation": flow.id})

    def stage_and_problem():
        return next((each["stage"], each["problem"]) for each in system.items("/rules") if each["name"] == flow.id)

    assert stage_and_problem() == ("blocked", problem)
    assert problem in system.command("rules", "list").stdout
    doctor = system.command("doctor", check=False)
    assert (doctor.returncode, problem in " ".join(doctor.stdout.split())) == (1, True)
    system.worker(flow.id)
    assert stage_and_problem() == ("watching", "")
