"""Decides which of a failure's likeliest lines is its cause, and remembers that for all workers."""

from collections.abc import Collection, Sequence
from itertools import product

from django.db import IntegrityError, transaction

from orchestration.causes import TAIL_LINES, Line, visible
from orchestration.causes.ranking import best_unusual
from orchestration.engine.states import RunState
from orchestration.models import CauseChoice, Run
from orchestration.principal import SYSTEM
from orchestration.queries.indexes import newest_with
from orchestration.queries.logs import RunLog, Stream

MOST_CHOICES = 200  # This many are kept for each job.
SUCCESSES = 3  # A failure is compared with this many successful runs.
SEARCH_DEPTHS = (30, 2000)  # They are looked for among this many recent runs.


def choose(workflow_id: int, job: str, ranked: Sequence[str], usual: Collection[str], successes: int) -> str:
    """Returns one of the ranked fingerprints. `usual` has those of the lines that all the `successes` printed.

    What successful runs print changes over time. A choice is therefore made once and then followed, so that one
    cause keeps one signature. It is given up only if enough successes show that the chosen line is no cause.
    """
    of_job = CauseChoice.objects.filter(workflow_id=workflow_id, job=job)
    key, best = " ".join(ranked), best_unusual(ranked, usual)
    earlier = list(of_job.order_by("id").values_list("id", "candidates", "chosen"))
    if successes >= SUCCESSES and best not in usual:
        if disproved := {number for number, _, chosen in earlier if chosen in ranked and chosen in usual}:
            of_job.filter(id__in=disproved).delete()
        earlier = [choice for choice in earlier if choice[0] not in disproved]
    for _, candidates, chosen in earlier:
        if candidates == key:
            return chosen

    # An earlier failure that had other lines around the same two rivals has already decided between them.
    best = next((chosen for _, candidates, chosen in earlier if chosen in ranked and best in candidates.split()), best)
    try:
        with transaction.atomic():
            of_job.create(workflow_id=workflow_id, job=job, candidates=key, chosen=best)
            if len(earlier) >= MOST_CHOICES:
                of_job.filter(id__lte=earlier[-MOST_CHOICES][0]).delete()
    except IntegrityError:
        # Another worker has stored its choice first.
        return of_job.filter(candidates=key).values_list("chosen", flat=True).first() or best
    return best


def recent_successes(workflow_id: int, job: str) -> tuple[int, ...]:
    """Returns the ids of the job's last runs that succeeded by themselves and without a warning."""
    # No index has both the job and the workflow. A job's name may be common, and a workflow may have many jobs, so
    # both indexes are read a short way before either is read far.
    wanted = (workflow_id, job, RunState.SUCC.value, False, "")
    found: set[int] = set()
    for depth, (column, value) in product(SEARCH_DEPTHS, [("workflow_id", workflow_id), ("job", job)]):
        recent = newest_with(Run.objects.all(), column, [value])[:depth]
        rows = recent.values_list("id", "workflow_id", "job", "state", "warning", "confirmed_by")
        found.update(run for run, *facts in rows if tuple(facts) == wanted)
        if len(found) >= SUCCESSES or len(rows) < depth:
            break
    return tuple(sorted(found)[-SUCCESSES:])


def end_of_log(run: int) -> list[Line]:
    lines = RunLog(SYSTEM, run).lines_before(2 * TAIL_LINES)
    return [Line(visible(line.text), line.stream is Stream.ERR) for line in lines if line.stream is not Stream.NOTE]
