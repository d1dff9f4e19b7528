import glob
from collections.abc import Sequence

from django.db import models
from django.db.models import Q

from orchestration import language
from orchestration.db import time

from .errors import Rule
from .workflows import Workflow


class Hold(models.Model):
    """A time in which no job of some workflows starts, or none that runs under some resources."""

    # One of these two is a glob, and the other is empty.
    workflow = models.TextField(default="")
    resource = models.TextField(default="")
    # A member's hold reaches only the workflows of these teams, whatever its glob. With none, it reaches all.
    teams = models.JSONField(default=list)
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField(null=True)  # With none, it lasts until a person ends it.
    reason = models.TextField(default="")
    created_at = models.DateTimeField()
    created_by = models.TextField()
    ended = models.BooleanField(default=False)  # A worker sets this soon after `ends_at`.
    ended_by = models.TextField(default="")  # This is empty unless a person ended it.

    class Meta:
        indexes = [models.Index(fields=["id"], condition=Q(ended=False), name="hold_not_ended")]

    @property
    def state(self) -> str:
        now = time.now()
        if self.ended or (self.ends_at and self.ends_at <= now):
            return "ended"
        return "planned" if self.starts_at > max(now, self.created_at) else "active"

    @property
    def scope(self) -> str:
        scope = f"workflows {self.workflow}" if self.workflow else f"resources {self.resource}"
        return f"{scope}, within its maker's teams" if self.teams else scope

    def reaches_only(self, teams: Sequence[language.Team]) -> bool:
        """Returns whether it can hold no workflow outside these teams, now or later."""
        if self.teams:
            return set(self.teams) <= {team.name for team in teams}
        if self.workflow and self.workflow == glob.escape(self.workflow):  # It names one workflow.
            return any(team.has_workflow(self.workflow) for team in teams)
        return any(self.workflow in team.workflows for team in teams)


class Breaker(models.Model):
    """A job whose runs a rule's circuit breaker holds back. The breaker is open for as long as the rule has a row."""

    rule = models.ForeignKey(Rule, models.CASCADE, db_index=False, related_name="breakers")
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    job = models.TextField()
    opened_at = models.DateTimeField()
    announced = models.BooleanField(default=False)  # An error has said that it has been open for long.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rule", "workflow", "job"], name="one_breaker_a_job")]
