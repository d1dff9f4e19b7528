"""Decides which of a failure's likeliest lines is its cause, and remembers that for all workers."""

from collections.abc import Callable, Collection, Sequence

from orchestration.causes import TAIL_LINES, Line, best_unusual, visible
from orchestration.engine.states import RunState
from orchestration.models import CauseChoice, Run
from orchestration.queries.logs import Stream, lines_before

MOST_CHOICES = 200  # This many are kept for each job.
SUCCESSES = 3  # A failure is compared with this many successful runs.
SEARCH_DEPTH = 2000  # They are looked for among this many recent runs.


def choose(workflow_id: int, job: str, ranked: Sequence[str], usual: Callable[[], Collection[str]]) -> str:
    """Returns one of the ranked fingerprints. `usual` returns those of the lines that successful runs print.

    What successful runs print changes over time. A choice is therefore made once and then followed, so that one
    cause keeps one signature.
    """
    of_job = CauseChoice.objects.filter(workflow_id=workflow_id, job=job)
    key = " ".join(ranked)
    earlier = list(of_job.order_by("id").values_list("id", "candidates", "chosen"))
    for _, candidates, chosen in earlier:
        if candidates == key:
            return chosen

    best = best_unusual(ranked, usual())
    # An earlier failure that had other lines around the same two rivals has already decided between them.
    best = next((chosen for _, candidates, chosen in earlier if chosen in ranked and best in candidates.split()), best)
    choice = CauseChoice(workflow_id=workflow_id, job=job, candidates=key, chosen=best)
    CauseChoice.objects.bulk_create([choice], ignore_conflicts=True)
    if len(earlier) >= MOST_CHOICES:
        of_job.filter(id__lte=earlier[-MOST_CHOICES][0]).delete()
    # Another worker may have stored its choice first.
    return of_job.filter(candidates=key).values_list("chosen", flat=True).first() or best


def recent_successes(workflow_id: int, job: str) -> tuple[int, ...]:
    """Returns the ids of the job's last runs that succeeded by themselves and without a warning."""
    found: list[int] = []
    # No index has both the job and the workflow. A job's name may be common, and a workflow may have many jobs.
    for column, value in (("job", job), ("workflow_id", workflow_id)):
        recent = Run.objects.filter(**{column: value}).order_by("-id").values("id")[:SEARCH_DEPTH]
        rows = Run.objects.filter(id__in=recent).values_list(
            "id", "workflow_id", "job", "state", "warning", "confirmed_by"
        )
        found += [run for run, *facts in rows if facts == [workflow_id, job, RunState.SUCC.value, False, ""]]
        if len(found) >= SUCCESSES or len(rows) < SEARCH_DEPTH:
            break
    return tuple(sorted(set(found))[-SUCCESSES:])


def end_of_log(run: int) -> list[Line]:
    lines = lines_before(run, 2 * TAIL_LINES)
    return [Line(visible(line.text), line.stream is Stream.ERR) for line in lines if line.stream is not Stream.NOTE]
