"""A worker claims ahead while jobs are short. Every job must still run once, and within the slots."""

from tests.support.waiting import until


def test_when_short_jobs_turn_long_the_runs_that_were_claimed_ahead_go_back(system, flow):
    system.worker(flow.id, flow.id, slots=2)
    script = f"cd {flow.folder}; echo $ORCHMON_ORDER >> seen; until [ -z $slow ] || [ -e go ]; do sleep 0.05; done"
    flow.define(["A"], {"A": {"run": script}}, workstation=flow.id, variables={"slow": ""})
    ids = flow.batch([{}] * 200 + [{"slow": "yes"}] * 2 + [{}] * 100)

    def running():
        return {run["order"] for run in system.items(f"/runs?workflow={flow.name}&state=running")}

    until(lambda: running() == set(ids[200:202]) and len(flow.lines("seen")) == flow.count("finished") + 2)
    (flow.folder / "go").touch()
    until(lambda: flow.count("finished") == len(ids), "all orders")
    assert sorted(map(int, flow.lines("seen"))) == ids
    assert len(system.items(f"/runs?workflow={flow.name}")) == len(ids)
