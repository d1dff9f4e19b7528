"""What decides for which team a run is made. A worker reads it for the first job of each workflow's version."""

from typing import NamedTuple

from orchestration.db import sql

_SELECT = """
    SELECT (SELECT name FROM orchestration_workflow WHERE id = %s),
           (SELECT team FROM orchestration_version WHERE id = %s),
           (SELECT count(*) || ' ' || coalesce(sum(version_id), 0) FROM orchestration_team WHERE NOT retired)"""


class Authorship(NamedTuple):
    workflow: str  # This is its present name.
    authors_team: str
    teams_revision: str  # It changes when any team does.


def authorship_of(workflow_id: int, version_id: int) -> Authorship:
    (found,) = sql.select(Authorship, _SELECT, workflow_id, version_id)
    return found
