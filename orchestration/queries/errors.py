"""The error list, and its groups."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import compress
from typing import Any

from django.db.models import Q, QuerySet

from orchestration.causes import common_to
from orchestration.db import sql
from orchestration.engine.states import Phase
from orchestration.language import RestartRule
from orchestration.models import CauseCount, ErrorEntry, Rule, Workflow

MOST_COLUMNS = 1000  # of one query; PostgreSQL allows 1,664
SAMPLE = 8  # of a group's newest texts

# With `=`, PostgreSQL may walk the primary key backwards, past every newer entry of other causes.
_ENTRY = """(SELECT {0} FROM orchestration_errorentry WHERE signature BETWEEN wanted.value AND wanted.value
    ORDER BY signature {1}, id {1} LIMIT 1 OFFSET {2})"""
_ENDS = [_ENTRY.format("id", "ASC", 0), _ENTRY.format("id", "DESC", 0)]
_TEXTS = [_ENTRY.format("text", "DESC", place) for place in range(1, SAMPLE)]
_ENDS_AND_TEXTS = f"SELECT {', '.join(_ENDS + _TEXTS)} FROM {{texts}} AS wanted"
_common_to = lru_cache(maxsize=200)(common_to)  # every poll asks again


@dataclass(frozen=True)
class Group:
    signature: str
    count: int
    first_at: datetime
    newest: ErrorEntry  # with its workflow
    texts: tuple[str, ...]  # the newest few, and the first

    @property
    def text(self) -> str:
        """What these texts have in common."""
        return self.newest.text if self.count == 1 else _common_to(self.texts)


def _filters(workflow: str = "", job: str = "", phase: str = "", signature: str = "") -> dict[str, Any]:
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
    totals = CauseCount.totals().filter(**_filters(workflow, job, phase, signature)).order_by("-count", "signature")
    counts = dict(totals.values_list("signature", "count")[offset : offset + limit])
    rows = sql.query(_ENDS_AND_TEXTS, list(counts))
    found = ErrorEntry.objects.select_related("workflow").in_bulk([end for row in rows for end in row[:2] if end])
    ends = [(found.get(first), found.get(last), texts) for first, last, *texts in rows]
    return [
        Group(last.signature, counts[last.signature], first.at, last, (last.text, *filter(None, texts), first.text))
        for first, last, texts in ends
        if first and last
    ]


def matching(rule: RestartRule) -> QuerySet[ErrorEntry]:
    jobs = CauseCount.totals().values_list("job", flat=True).distinct()
    condition = _condition(rule, Workflow.objects.values_list("id", "name"), jobs)
    return ErrorEntry.objects.filter(condition) if condition else ErrorEntry.objects.none()


def rules_matching(entries: Sequence[ErrorEntry], rules: Sequence[Rule]) -> list[tuple[int, Rule]]:
    """Each pair of an entry's id and a rule that matches it. The entries come with their workflows."""
    workflows, jobs = {(each.workflow_id, each.workflow.name) for each in entries}, {each.job for each in entries}
    hopeful = [(rule, found) for rule in rules if (found := _condition(rule.definition, workflows, jobs))]
    rows, pairs = ErrorEntry.objects.filter(id__in=[each.id for each in entries]), []
    for start in range(0, len(hopeful), MOST_COLUMNS):
        asked, conditions = zip(*hopeful[start : start + MOST_COLUMNS], strict=True)
        for number, *answers in rows.values_list("id", *conditions):
            pairs += [(number, rule) for rule in compress(asked, answers)]
    return pairs


def _condition(rule: RestartRule, workflows: Iterable[tuple[int, str]], jobs: Iterable[str]) -> Q | None:
    """What a rule asks of an entry of one of these workflows and jobs. None if its globs fit none of them."""
    match, among = rule.match, dict[str, Sequence[object]]()
    if match.workflow:
        among["workflow_id__in"] = [number for number, name in workflows if fnmatchcase(name, match.workflow)]
    if match.job:
        among["job__in"] = [job for job in jobs if job and fnmatchcase(job, match.job)]
    if not all(among.values()):
        return None
    found = Q(**among, **_filters(phase=match.phase or "", signature=match.signature or ""))
    if not match.phase:
        found &= ~Q(phase=Phase.MACHINE.value)  # its process may still be alive
    if match.return_code is not None:
        found &= Q(return_code=match.return_code)
    for column, part in (("text", match.text), ("run__stack", match.stack)):
        if part:
            found &= containing(column, part)
    return found


def containing(column: str, part: str) -> Q:
    """In any letter case. SQLite's LIKE knows the cases of ASCII letters only."""
    if part.isascii():
        return Q(**{f"{column}__icontains": part})
    cases = ("".join(sorted({c for c in (each, each.lower(), each.upper()) if len(c) == 1})) for each in part)
    return Q(**{f"{column}__regex": "".join(f"[{each}]" if len(each) > 1 else re.escape(each) for each in cases)})
