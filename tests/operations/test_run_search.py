from datetime import UTC, datetime
from itertools import product

from orchestration.models import Run, Workflow
from orchestration.queries import indexes
from orchestration.queries.runs import RunSearch


def test_whichever_index_leads_every_mix_of_filters_finds_the_same_runs(orchestrator, clock, monkeypatch):
    monkeypatch.setattr(indexes, "DEPTH", 3)
    for name in "xyz":
        orchestrator.apply(f"workflow: {name}\njobs: {{a: 'true', b: 'true'}}\nsteps: [a, b]")
    for name, text in product("xyzx", ("", "no")):
        clock.advance(60)
        orchestrator.submit(name, 2), orchestrator.work(text)
    runs, (x, y, _) = list(Run.objects.order_by("-id")), Workflow.objects.order_by("name").values_list("id", flat=True)
    middle = datetime.fromtimestamp(clock.seconds - 200, UTC)
    choices = [None, 3], [None, [], [x], [x, y]], ["", "a"], ["", "succ", "abend"], ["", "here", "far"]
    for order, workflows, job, state, station, (since, until) in product(*choices, [(None, middle), (middle, None)]):
        lane, rest = RunSearch(order, workflows, job, state, station, since, until).plan()
        assert list(lane.filter(rest)) == [
            run
            for run in runs
            if order in (None, run.order_id)
            and (workflows is None or run.workflow_id in workflows)
            and (job in ("", run.job) and state in ("", run.state) and station in ("", run.workstation))
            and (run.created_at >= since if since else run.created_at < until)
        ]
