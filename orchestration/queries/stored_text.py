"""Answers questions about all workflows from their stored data, which is much quicker than building their steps."""

import json
from collections.abc import Collection
from functools import lru_cache

from django.db.models import Q, QuerySet, TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast

from orchestration import language
from orchestration.models import Workflow


def having_a_key(workflows: QuerySet[Workflow], keys: Collection[str]) -> QuerySet[Workflow]:
    """Keeps those that have one of the keys at any depth. A few others may pass too."""
    return _containing(workflows, {f'"{key}":' for key in keys})


def naming(workflows: QuerySet[Workflow], names: Collection[str]) -> QuerySet[Workflow]:
    """Keeps those that have one of the names as a whole value. A few others may pass too."""
    # SQLite's text has escapes for letters outside ASCII, and PostgreSQL's has the letters.
    return _containing(workflows, {json.dumps(name, ensure_ascii=each) for name in names for each in (True, False)})


def _containing(workflows: QuerySet[Workflow], texts: Collection[str]) -> QuerySet[Workflow]:
    has_one = Q(*(("text__contains", text) for text in sorted(texts)), _connector=Q.OR)
    return workflows.alias(text=Cast("version__data", TextField())).filter(has_one)


def timings(workflows: QuerySet[Workflow]) -> dict[str, language.Workflow]:
    """Returns, by name, definitions that have nothing but each workflow's calendar and schedules."""
    keys = [Cast(KeyTextTransform(key, "version__data"), TextField()) for key in ("calendar", "schedule")]
    return {name: _timing(calendar, schedules) for name, calendar, schedules in workflows.values_list("name", *keys)}


@lru_cache(maxsize=16_384)
def _timing(calendar: str | None, schedules: str | None) -> language.Workflow:
    schedule = tuple(map(language.Schedule.model_validate, json.loads(schedules or "[]")))
    return language.Workflow.model_construct(name="", steps=(), calendar=calendar, schedule=schedule)
