"""Takes a workflow's settings and notifications along when it is renamed."""

from django.db.models import Value
from django.db.models.functions import Concat, Substr

from .lock import exclusive
from .models import JobSettings, Notification, Series, Streak
from .settings import policy


@exclusive
def follow(old: str, new: str) -> None:
    policy.changed()
    for table in (JobSettings, Notification, Series):
        table.objects.filter(workflow=old).update(workflow=new)
    # `startswith` ignores letter case on SQLite, so the names are compared here.
    streaks = [job for job in Streak.objects.values_list("job", flat=True) if job.startswith(f"{old} ")]
    Streak.objects.filter(job__in=streaks).update(job=Concat(Value(new), Substr("job", len(old) + 1)))
