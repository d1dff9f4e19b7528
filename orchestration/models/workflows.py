from datetime import datetime
from functools import cached_property, lru_cache
from typing import ClassVar, Self

from django.db import models

from orchestration import language
from orchestration.engine import StepGraph


class Version(models.Model):
    """One stored document: a workflow, a calendar or any other kind. Its content never changes."""

    kind = models.TextField()
    name = models.TextField()
    number = models.PositiveIntegerField()
    source = models.TextField()
    data = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)
    created_by = models.TextField()
    from_console = models.BooleanField(default=False)  # It was made on a page, and not from a file.
    # For a workflow, this names the team whose author has stored it. For a rule, it names the team that has the rule.
    team = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "name", "number"], name="version_numbered_once")]

    @cached_property
    def definition(self) -> language.Definition:
        return language.restore(self.data)


@lru_cache(maxsize=8192)
def graph_of(version_id: int) -> StepGraph:
    """A version's steps never change, so each process reads them once.

    A worker goes round all the workflows of a night again and again, so a cache that held fewer would never be hit.
    """
    definition = language.restore(Version.objects.values_list("data", flat=True).get(id=version_id))
    assert isinstance(definition, language.Workflow)
    return StepGraph(definition)


class StoredDefinition(models.Model):
    """Says which version of a named document is in force. A kind's table is listed in `models.TABLES`."""

    name = models.TextField(unique=True)
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")  # This is the newest version.
    retired = models.BooleanField(default=False)
    file = models.TextField(default="")  # This is the file that it was last applied from, if that is known.

    objects: ClassVar[models.Manager[Self]] = models.Manager()

    class Meta:
        abstract = True


class Workflow(models.Model):
    name = models.TextField(unique=True)
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")  # This is the newest version.
    enabled = models.BooleanField(default=True)
    disabled_because = models.TextField(default="")
    retired = models.BooleanField(default=False)
    # Some version of some workflow has waited for these of its jobs. "" stands for a whole order.
    awaited = models.JSONField(default=list)
    renamed = models.BooleanField(default=False)  # If so, its older versions hold another name in their data.
    file = models.TextField(default="")  # This is the file that it was last applied from, if that is known.

    @property
    def graph(self) -> StepGraph:
        return graph_of(self.version_id)

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]


class NextStart(models.Model):
    """The next time of one of a workflow's schedules."""

    NEVER = datetime.fromisoformat("8999-01-01T00:00Z")  # This is the `due_at` of a schedule that has ended.

    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="next_starts")
    index = models.PositiveIntegerField()  # This is the schedule's position in the newest version.
    due_at = models.DateTimeField(db_index=True)
    # This is what the clock showed when `due_at` was set. If it lies in the future, the clock has gone back since.
    calculated_at = models.DateTimeField(null=True, db_index=True)
    # Each span is [first, last] in seconds since 1970. No time in one fires again, whatever the clock does.
    fired_spans = models.JSONField(default=list)
    # An edit of a calendar moved starts to these times, which had passed already. They fire at once.
    owed = models.JSONField(default=list)
    last_order = models.BigIntegerField(null=True)

    # `operations.next_starts.load` sets these.
    timetable: language.Timetable
    has_decisions: bool  # A person has skipped, held or brought forward some start of its workflow.

    @property
    def schedule(self) -> language.Schedule:
        return self.timetable.schedule
