"""What applying a definition would do, for the API and for `orchmon apply --dry-run`."""

from collections.abc import Sequence
from difflib import unified_diff

from orchestration import language
from orchestration.operations.definitions import Applied
from orchestration.operations.deploying import Deployed
from orchestration.queries.starts import ListedStart, soonest_starts, timetables_of

from .schemas import DryRunResult, StartTime

STARTS_SHOWN = 3


def dry_run_result(applied: Applied, calendars: language.Calendars) -> DryRunResult:
    document = applied.document
    sources = applied.before.splitlines(), document.source.splitlines()
    difference = list(unified_diff(*sources, lineterm=""))[2:] if applied.changed and applied.before else []
    return DryRunResult(
        kind=document.kind,
        name=document.name,
        version=applied.version,
        renamed_from=applied.renamed_from or None,
        notes=applied.notes,
        changed=applied.changed,
        difference=difference,
        next_starts=[StartTime.from_orm(start) for start in coming_starts(document.definition, calendars)],
    )


def coming_starts(definition: language.Definition, calendars: language.Calendars) -> list[ListedStart]:
    if not isinstance(definition, language.Workflow):
        return []
    return soonest_starts(definition.name, timetables_of(definition, calendars), STARTS_SHOWN)


def calendars_among(applied: Sequence[Applied]) -> language.Calendars:
    """A dry run stores no calendar, and yet the starts that it shows must follow those that it was given."""
    definitions = (each.document.definition for each in applied)
    return {each.name: each for each in definitions if isinstance(each, language.Calendar)}


def differences(deployed: Deployed) -> list[str]:
    """Says how the stored definitions differed from the files, for `orchmon apply --check`."""
    changed = [each for each in deployed.applied if each.changed]
    dropped = [*deployed.removed, *((each.kind, each.name) for each in deployed.left_behind)]
    return [
        *(f"{each.document.kind} {each.document.name}: {_difference(each)}" for each in changed),
        *(f"{kind} {name}: stored, but not in the files" for kind, name in dropped),
    ]


def _difference(applied: Applied) -> str:
    stored = applied.replaced
    if stored is None:
        return "not stored"
    if applied.renamed_from:
        return f"still stored as {applied.renamed_from}"
    if stored.number == applied.version:
        return "removed, but in the files"
    how = "edited in the console" if stored.from_console else "applied"
    return f"differs from version {stored.number}, {how} by {stored.created_by} on {stored.created_at:%F %H:%M %Z}"
