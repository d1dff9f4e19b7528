"""What applying a definition would do, for the API and for `orchmon apply --dry-run`."""

from difflib import unified_diff
from itertools import islice
from zoneinfo import ZoneInfo

from orchestration import language
from orchestration.db import time
from orchestration.operations.definitions import Applied

from .schemas import DryRunResult, StartTime

STARTS_SHOWN = 3


def dry_run_result(applied: Applied) -> DryRunResult:
    document = applied.document
    sources = applied.before.splitlines(), document.source.splitlines()
    difference = list(unified_diff(*sources, lineterm=""))[2:] if applied.changed and applied.before else []
    schedules = document.definition.schedule if isinstance(document.definition, language.Workflow) else ()
    starts = [
        StartTime(at=at.astimezone(ZoneInfo(each.timezone)), timezone=each.timezone, cron=each.cron)
        for each in schedules
        for at in islice(each.times_after(time.now()), STARTS_SHOWN)
    ]
    return DryRunResult(
        kind=document.kind,
        name=document.name,
        version=applied.version,
        renamed_from=applied.renamed_from or None,
        notes=applied.notes,
        changed=applied.changed,
        difference=difference,
        next_starts=sorted(starts, key=lambda start: start.at)[:STARTS_SHOWN],
    )
