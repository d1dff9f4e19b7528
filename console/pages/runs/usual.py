"""How long a job usually takes."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from statistics import median

from orchestration.db import sql
from orchestration.models import Run

FEWEST, SAMPLE = 3, 9
_SAMPLE = f"""
    SELECT * FROM (
        SELECT workflow_id, job, started_at, ended_at FROM (
            SELECT workflow_id, job, state, confirmed_by, started_at, ended_at FROM orchestration_run
            WHERE workflow_id IN (%s, 0) ORDER BY workflow_id DESC, id DESC LIMIT 300
        ) AS recent WHERE job = %s AND state = 'succ' AND confirmed_by = '' LIMIT {SAMPLE}
    ) AS sample"""


def usual_durations(runs: Iterable[Run]) -> dict[tuple[int, str], float]:
    """By workflow and job: the median of its last successes, in seconds."""
    jobs = {(run.workflow_id, run.job) for run in runs}
    if not jobs:
        return {}
    samples = defaultdict(list)
    statement = " UNION ALL ".join([_SAMPLE] * len(jobs))
    for workflow, job, started_at, ended_at in sql.query(statement, *chain.from_iterable(jobs)):
        samples[workflow, job].append((ended_at - started_at).total_seconds())
    return {job: median(seconds) for job, seconds in samples.items() if len(seconds) >= FEWEST}
