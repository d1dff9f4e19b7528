from django.db import models

from orchestration.language import RestartRule

from .orders import Order
from .runs import Run
from .workflows import Version, Workflow


class ErrorEntry(models.Model):
    """A failure that waits for a person. Its stack is on the run."""

    order = models.ForeignKey(Order, models.DO_NOTHING, related_name="errors")
    run = models.ForeignKey(Run, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+")
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    step = models.TextField()
    job = models.TextField()
    phase = models.TextField()
    return_code = models.IntegerField(null=True)
    text = models.TextField()
    signature = models.TextField()
    at = models.DateTimeField()
    minute = models.IntegerField()  # This names the CauseCount row that counts it.

    class Meta:
        indexes = [
            models.Index(fields=["signature", "id"], name="error_by_signature"),
            models.Index(fields=["workflow", "id"], name="error_by_workflow"),
            models.Index(fields=["job", "id"], name="error_by_job"),
            models.Index(fields=["phase", "id"], name="error_by_phase"),
        ]


class CauseCount(models.Model):
    """Counts the entries of the error list that have one signature and arose in one minute.

    `minute` counts from 1970. The row with `minute` 0 holds the signature's total.
    """

    pk = models.CompositePrimaryKey("signature", "minute")
    signature = models.TextField()
    minute = models.IntegerField()
    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    job = models.TextField()
    phase = models.TextField()
    count = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["signature"], condition=models.Q(minute=0), name="cause_totals")]

    @classmethod
    def totals(cls) -> "models.QuerySet[CauseCount]":
        return cls.objects.filter(minute=0, count__gt=0)


class CauseChoice(models.Model):
    """Which of several likely lines was taken for the cause when a job first failed with them."""

    workflow = models.ForeignKey(Workflow, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    job = models.TextField()
    candidates = models.TextField()  # These are the lines' fingerprints, likeliest first, with spaces between.
    chosen = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workflow", "job", "candidates"], name="one_cause_choice")]


class Rule(models.Model):
    """A restart rule, and how far its current round has come."""

    class Stage(models.TextChoices):
        WATCHING = "watching"
        PROBING = "probing"
        TRIAL = "trial"  # One order has been restarted, and the rest wait for its job.
        RELEASING = "releasing"  # The trial has succeeded, and the rest are being restarted.

    name = models.TextField(unique=True)
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")
    paused = models.BooleanField(default=False)
    retired = models.BooleanField(default=False)
    file = models.TextField(default="")  # This is the file that it was last applied from, if that is known.
    # This holds the text, stack and signature that the rule asked for before causes were ranked, if it did.
    last_line_match = models.JSONField(null=True)

    stage = models.TextField(choices=Stage, default=Stage.WATCHING)
    due_at = models.DateTimeField()
    failed_trials = models.PositiveIntegerField(default=0)  # A successful trial resets this.
    trial_order = models.BigIntegerField(null=True)
    trial_step = models.TextField(default="")
    trial_after = models.BigIntegerField(default=0)  # This is the id of the order's last run before the trial.
    trial_at = models.DateTimeField(null=True)
    release_until = models.BigIntegerField(default=0)  # This is the id of the last entry that this round restarts.

    probe_at = models.DateTimeField(null=True)
    probe_passed = models.BooleanField(default=False)
    probe_output = models.TextField(default="")
    restarted = models.BigIntegerField(default=0)

    # This is not stored. `queries.rules` sets it to the reason why no workstation can run the probe.
    problem = ""
    # Nor are these. A list of rules sets them, to the state of the circuit breaker and the jobs that wait behind it.
    breaker_open, waiting = False, 0

    @property
    def definition(self) -> RestartRule:
        assert isinstance(self.version.definition, RestartRule)
        return self.version.definition

    @property
    def status(self) -> str:
        """Returns the stage, or "blocked" if the rule waits for a probe that cannot run."""
        return "blocked" if self.problem and self.stage in (self.Stage.WATCHING, self.Stage.PROBING) else self.stage

    @property
    def matches_last_line(self) -> bool:
        """Such a rule is compared with the last line on stderr, until one of those three keys is changed."""
        match = self.definition.match
        return bool(self.last_line_match == {"text": match.text, "stack": match.stack, "signature": match.signature})


class RuleRestart(models.Model):
    """How often a rule has restarted an order since a person last did."""

    pk = models.CompositePrimaryKey("order", "rule")
    order = models.ForeignKey(Order, models.DO_NOTHING, db_index=False, related_name="rule_restarts")
    rule = models.ForeignKey(Rule, models.CASCADE, db_index=False, related_name="restarts")
    count = models.PositiveIntegerField()
    at = models.DateTimeField()
    gave_up = models.BooleanField(db_default=False)  # The limit is reached, and that has been announced.

    class Meta:
        indexes = [models.Index(fields=["rule", "at"], name="restart_by_rule")]
