from dataclasses import dataclass
from difflib import unified_diff
from itertools import islice

from orchestration import language
from orchestration.db import time
from orchestration.operations.definitions import Applied

from .workflows import StartTime, next_start

STARTS_SHOWN = 3


@dataclass
class AppliedRecord:
    kind: str
    name: str
    version: int


@dataclass
class DryRunResult:
    """What applying a document would do."""

    kind: str
    name: str
    version: int
    changed: bool
    difference: list[str]
    next_starts: list[StartTime]


def dry_run_result(applied: Applied) -> DryRunResult:
    document = applied.document
    sources = applied.before.splitlines(), document.source.splitlines()
    difference = list(unified_diff(*sources, lineterm=""))[2:] if applied.changed and applied.before else []
    schedules = document.definition.schedule if isinstance(document.definition, language.Workflow) else ()
    starts = [next_start(each, at) for each in schedules for at in islice(each.times_after(time.now()), STARTS_SHOWN)]
    starts.sort(key=lambda start: start.at)
    return DryRunResult(
        document.kind, document.name, applied.version, applied.changed, difference, starts[:STARTS_SHOWN]
    )
