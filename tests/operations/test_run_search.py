from datetime import UTC, datetime
from functools import partial
from itertools import product

from orchestration.models import Run
from orchestration.principal import SYSTEM
from orchestration.queries import paging, scanning
from orchestration.queries.runs import RunFilter, list_run_ids


def test_whichever_index_leads_every_mix_of_filters_finds_the_same_runs(orchestrator, clock, monkeypatch):
    monkeypatch.setattr(scanning, "FIRST_DEPTH", 3)
    for name in "xyz":
        orchestrator.apply(f"workflow: {name}\njobs: {{a: 'true', b: 'true'}}\nsteps: [a, b]")
    for name, text in product("xyzx", ("", "no")):
        clock.advance(60)
        orchestrator.submit(name, 2), orchestrator.work(text)
    runs = list(Run.objects.select_related("workflow").order_by("-id"))
    middle = datetime.fromtimestamp(clock.seconds - 200, UTC)
    choices = (
        [[], [3]],
        [[], ["x"], ["x", "y"]],
        [[], ["a"]],
        [[], ["abend"], ["succ", "abend"]],
        [[], ["here"], ["far"]],
    )
    for orders, workflows, jobs, states, stations, (since, until) in product(
        *choices, [(None, middle), (middle, None)]
    ):
        wanted = RunFilter(orders, workflows, jobs, states, stations, since, until)
        assert list(paging.all_items(partial(list_run_ids, SYSTEM, wanted))) == [
            run.id
            for run in runs
            if run.order_id in (orders or [run.order_id])
            and run.workflow.name in (workflows or "xyz")
            and run.job in (jobs or "ab")
            and run.state in (states or [run.state])
            and run.workstation in (stations or ["here"])
            and (run.created_at >= since if since else run.created_at < until)
        ]
