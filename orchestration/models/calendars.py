from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from django.conf import settings
from django.db.models import QuerySet

from orchestration import language

from .workflows import StoredDefinition, Version


class Calendar(StoredDefinition):
    """The row stays when a calendar is removed, because open orders of older versions may still name it."""


def calendar_of(workflow: language.Workflow) -> language.Calendar:
    """Returns what gives the workflow its business day. If it names no calendar, that is one with all days open."""
    return language.calendar_of(workflow, calendars_for([workflow]), settings.TIME_ZONE)


def calendars_for(workflows: Iterable[language.Workflow]) -> dict[str, language.Calendar]:
    """Returns the newest version of each calendar that they name. If they name none, it makes no query."""
    names = {name for workflow in workflows for _, name in workflow.calendar_references()}
    return definitions_of(Calendar.objects.filter(name__in=names)) if names else {}


def definitions_of(calendars: QuerySet[Calendar]) -> dict[str, language.Calendar]:
    rows = calendars.values_list("name", "version_id", "version__created_at")
    return {name: _definition(version_id, created_at) for name, version_id, created_at in rows}


@lru_cache(maxsize=1024)
def _definition(version_id: int, created_at: datetime) -> language.Calendar:
    """The time is part of the key, because a version that a dry run has rolled back can leave its id to another."""
    definition = Version.objects.get(id=version_id).definition
    assert isinstance(definition, language.Calendar)
    return definition
