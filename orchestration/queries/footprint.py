"""The workstations, resources and calendars that a member may see: those that their teams list or use."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from django.db.models import QuerySet

from orchestration import language
from orchestration.language.globs import matches
from orchestration.language.need_checks import needs_in
from orchestration.language.team_checks import workstations_in
from orchestration.models import Calendar, Resource, Version
from orchestration.principal import Principal, Right

from .visibility import sees_everything, visible_workflows


@dataclass
class Footprint:
    targets: set[str] = field(default_factory=set)  # These are names of workstations and pools.
    resources: set[str] = field(default_factory=set)
    calendars: set[str] = field(default_factory=set)


def footprint_of(who: Principal) -> Footprint | None:
    """Returns None for a principal who sees all of them."""
    if sees_everything(who):
        return None
    teams = who.teams_with(Right.VIEW)
    found = Footprint({target for team in teams for target in team.workstations})
    if listed := [each for team in teams for each in team.resources]:
        found.resources.update(
            name for name in Resource.objects.values_list("name", flat=True) if matches(name, listed)
        )
    for version in visible_workflows(who).filter(retired=False).values_list("version_id", "version__created_at"):
        used = _used_by(*version)
        found.targets |= used.targets
        found.resources |= used.resources
        found.calendars |= used.calendars
    return found


@lru_cache(maxsize=16384)
def _used_by(version_id: int, created_at: datetime) -> Footprint:
    """The time is part of the key, because a version that a dry run has rolled back can leave its id to another."""
    workflow = Version.objects.defer("source").get(id=version_id).definition
    assert isinstance(workflow, language.Workflow)
    return Footprint(
        {target for _, target in workstations_in(workflow)},
        {name for _, amounts in needs_in(workflow) for name in amounts},
        {name for _, name in workflow.calendar_references()},
    )


def visible_resources(who: Principal) -> QuerySet[Resource]:
    footprint = footprint_of(who)
    return Resource.objects.filter(name__in=footprint.resources) if footprint else Resource.objects.all()


def visible_calendars(who: Principal) -> QuerySet[Calendar]:
    footprint = footprint_of(who)
    return Calendar.objects.filter(name__in=footprint.calendars) if footprint else Calendar.objects.all()
