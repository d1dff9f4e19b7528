"""The error list, and its groups."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from django.db.models import Max, Min, Q, QuerySet, Sum

from orchestration.causes import pattern_of
from orchestration.db import sql
from orchestration.engine.states import Phase
from orchestration.language import RestartRule
from orchestration.models import CauseTally, ErrorEntry, Workflow

# With `=`, PostgreSQL may walk the primary key backwards, past every newer entry of other causes.
_NEWEST_OF_EACH = """
    SELECT (SELECT id FROM orchestration_errorentry WHERE signature BETWEEN wanted.value AND wanted.value
            ORDER BY signature DESC, id DESC LIMIT 1)
    FROM {texts} AS wanted"""


@dataclass(frozen=True)
class Group:
    signature: str
    count: int
    first_at: datetime  # to the minute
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
    sums = list(
        CauseTally.objects.filter(count__gt=0, **_filters(workflow, job, phase, signature))
        .values_list("signature")
        .annotate(total=Sum("count"), first=Min("minute"), last=Max("minute"))
        .order_by("-total", "-last", "signature")[offset : offset + limit]
    )
    ids = [number for (number,) in sql.query(_NEWEST_OF_EACH, [row[0] for row in sums])]
    newest = {entry.signature: entry for entry in ErrorEntry.objects.filter(id__in=ids).select_related("workflow")}
    return [
        Group(name, int(total), datetime.fromtimestamp(first * 60, UTC), newest[name])
        for name, total, first, _ in sums
        if name in newest
    ]


def matching(rule: RestartRule) -> QuerySet[ErrorEntry]:
    match = rule.match
    found = entries(match.workflow or "", "", match.phase or "", match.signature or "")
    if not match.phase:
        found = found.exclude(phase=Phase.MACHINE.value)  # its process may still be alive
    if match.job:
        jobs = CauseTally.objects.values_list("job", flat=True).distinct()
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
