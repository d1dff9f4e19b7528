from django.db import models

from orchestration.language import triggers

from .workflows import Workflow


class Trigger(models.Model):
    """One of the triggers of a workflow's newest version. The row lasts until the trigger is taken out."""

    # The table of `NextStart` once had this name, and its index still has the name that one here would get.
    workflow = models.ForeignKey(Workflow, models.CASCADE, db_index=False, related_name="triggers")
    index = models.PositiveIntegerField()  # This is its position in the newest version.
    kind = models.TextField()
    source = models.TextField()  # This is a glob, a workflow's name or a webhook's name.
    workstation = models.TextField(default="")  # This workstation or pool looks for the files.
    followed = models.ForeignKey(Workflow, models.DO_NOTHING, null=True, db_constraint=False, related_name="+")
    created_at = models.DateTimeField()
    problem = models.TextField(default="")  # It has been announced, and is cleared when the trigger works again.
    problem_on = models.TextField(default="")  # This workstation has found the problem.

    @property
    def definition(self) -> triggers.Trigger:
        """Read the row with `select_related("workflow")`, so that the position fits the version."""
        return self.workflow.graph.workflow.trigger[self.index]


class SeenFile(models.Model):
    """A file that has had its order. It outlasts that order, and any change to the workflow's triggers."""

    pk = models.CompositePrimaryKey("workflow", "digest")
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    digest = models.TextField()  # This stands for the file's path, size and time.
