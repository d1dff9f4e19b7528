"""A stream of any size is drawn as a graph, and each of its failures can be dealt with."""

import json
from itertools import combinations
from random import Random

import pytest

from console.pages.orders import graph
from orchestration.models import Run
from tests.engine.world import graph_for


def stream_of(follows):
    stream = {f"j{job}": {"follows": [f"j{each}" for each in leaders]} for job, leaders in enumerate(follows)}
    return {"workflow": "w", "jobs": dict.fromkeys(stream, "x"), "steps": [{"stream": stream}]}


@pytest.mark.parametrize("seed", range(20))
def test_no_job_covers_another_and_each_dependency_has_an_arrow_to_the_right(seed):
    rng = Random(seed)
    follows = [rng.sample(range(job), min(job, rng.choice([0, 0, 1, 1, 3]))) for job in range(rng.randint(1, 70))]
    (stream,) = graph_for(stream_of(follows)).steps
    drawn = graph.graph_around(stream, stream.arms["jobs"][0], 150)
    assert (len(drawn.spots), len(drawn.edges)) == (len(follows), sum(map(len, follows)))
    for (x, y), (other_x, other_y) in combinations(drawn.spots.values(), 2):
        assert abs(x - other_x) >= graph.WIDTH or abs(y - other_y) >= graph.HEIGHT
    assert all(drawn.spots[leader][0] < x for node, (x, _) in drawn.spots.items() for leader, _ in node.follows)


@pytest.mark.parametrize(("size", "drawn"), [(60, 60), (400, 150)])
def test_an_early_failure_is_in_the_graph_and_can_be_confirmed_or_rerun(page_client, orchestrator, size, drawn):
    orchestrator.apply(json.dumps(stream_of([[], [], [0]] + [[1]] * (size - 3))))
    (order,) = orchestrator.submit("w")
    orchestrator.claim(0, [orchestrator.result(run, "broken" * (run.job == "j0")) for run in orchestrator.claim()])
    failed = Run.objects.get(state="abend").id
    for _ in ("while the rest runs", "once the order has failed"):
        page = page_client.html(f"/orders/{order}/")
        assert page.count("<foreignObject") == drawn
        assert 'data-step="j0"' in page
        assert f"/runs/confirm/?id={failed}" in page
        assert f"/runs/rerun/?id={failed}" in page
        orchestrator.work()
    assert f"{size - 2} SUCC 1 ABEND" in page_client.text(f"/orders/{order}/")


def test_any_job_of_a_large_stream_can_be_reached(page_client, orchestrator):
    orchestrator.apply(json.dumps(stream_of([[]] + [[job] for job in range(399)])))
    first = page_client.html("/workflows/w/")
    assert "150 of its 400 jobs are drawn" in first
    assert 'href="?step=j150"' in first
    assert 'data-step="j399"' not in first
    assert 'data-step="j399"' in page_client.html("/workflows/w/?step=j399")
    assert "<b>j399</b>" in page_client.html("/workflows/w/?step=j399")
    assert "There is no step “nope”" in page_client.text("/workflows/w/?step=nope")
