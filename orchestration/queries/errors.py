"""The error list, and its groups."""

import re
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from django.db.models import Q, QuerySet

from orchestration.causes import pattern_of
from orchestration.db import sql
from orchestration.engine.states import Phase
from orchestration.language import RestartRule
from orchestration.models import CauseTally, ErrorEntry, Workflow

# With `=`, PostgreSQL may walk the primary key backwards, past every newer entry of other causes.
_ENTRY = """(SELECT id FROM orchestration_errorentry WHERE signature BETWEEN wanted.value AND wanted.value
    ORDER BY signature {0}, id {0} LIMIT 1)"""
_FIRST_AND_LAST = f"SELECT {_ENTRY.format('ASC')}, {_ENTRY.format('DESC')} FROM {{texts}} AS wanted"


@dataclass(frozen=True)
class Group:
    signature: str
    count: int
    first_at: datetime
    newest: ErrorEntry  # with its workflow

    @property
    def text(self) -> str:
        """What the entries' texts have in common."""
        return self.newest.text if self.count == 1 else pattern_of(self.newest.text)


def _filters(workflow: str, job: str, phase: str, signature: str) -> dict[str, Any]:
    given = {"job": job, "phase": phase.lower(), "signature": signature}
    filters: dict[str, Any] = {name: value for name, value in given.items() if value}
    if workflow:
        filters["workflow_id__in"] = workflows_like(workflow)
    return filters


def workflows_like(glob: str) -> list[int]:
    if not re.search(r"[*?\[]", glob):
        return list(Workflow.objects.filter(name=glob).values_list("id", flat=True))
    return [number for number, name in Workflow.objects.values_list("id", "name") if fnmatchcase(name, glob)]


def entries(workflow: str = "", job: str = "", phase: str = "", signature: str = "") -> QuerySet[ErrorEntry]:
    """`workflow` is a name or a glob."""
    return ErrorEntry.objects.filter(**_filters(workflow, job, phase, signature))


def groups(
    workflow: str = "", job: str = "", phase: str = "", signature: str = "", limit: int = 100, offset: int = 0
) -> list[Group]:
    """The largest first."""
    totals = CauseTally.totals().filter(**_filters(workflow, job, phase, signature)).order_by("-count", "signature")
    counts = dict(totals.values_list("signature", "count")[offset : offset + limit])
    ends = sql.query(_FIRST_AND_LAST, list(counts))
    found = ErrorEntry.objects.select_related("workflow").in_bulk(
        [number for pair in ends for number in pair if number]
    )
    return [
        Group(found[last].signature, counts[found[last].signature], found[first].at, found[last])
        for first, last in ends
        if first in found and last in found
    ]


def matching(rule: RestartRule) -> QuerySet[ErrorEntry]:
    match = rule.match
    found = entries(match.workflow or "", "", match.phase or "", match.signature or "")
    if not match.phase:
        found = found.exclude(phase=Phase.MACHINE.value)  # its process may still be alive
    if match.job:
        jobs = CauseTally.totals().values_list("job", flat=True).distinct()
        found = found.filter(job__in=[job for job in jobs if job and fnmatchcase(job, match.job)])
    if match.return_code is not None:
        found = found.filter(return_code=match.return_code)
    for column, part in (("text", match.text), ("run__stack", match.stack)):
        if part:
            found = found.filter(containing(column, part))
    return found


def containing(column: str, part: str) -> Q:
    """In any letter case. SQLite's LIKE knows the cases of ASCII letters only."""
    if part.isascii():
        return Q(**{f"{column}__icontains": part})
    cases = ("".join(sorted({c for c in (each, each.lower(), each.upper()) if len(c) == 1})) for each in part)
    return Q(**{f"{column}__regex": "".join(f"[{each}]" if len(each) > 1 else re.escape(each) for each in cases)})
