from django.db import models

from orchestration.db import time


class Workstation(models.Model):
    class State(models.TextChoices):
        ONLINE = "online"
        STOPPING = "stopping"  # It got TERM, takes no new runs, and leaves when its jobs have ended.
        STOPPED = "stopped"
        LOST = "lost"

    name = models.TextField(unique=True)
    pools = models.JSONField()
    slots = models.PositiveIntegerField()
    host = models.TextField()
    token = models.TextField()  # This identifies the process that holds the name.
    state = models.TextField(choices=State)
    stalled = models.TextField(db_default="")  # This names the kinds of work that its worker does not get through.
    draining = models.BooleanField(default=False)
    started_at = models.DateTimeField()
    seen_at = models.DateTimeField()
    lease_until = models.DateTimeField()

    @property
    def online(self) -> bool:
        return self.state in (self.State.ONLINE, self.State.STOPPING) and self.lease_until > time.now()

    @property
    def stalled_at(self) -> str:
        """Returns `stalled` while it is online. What a worker reported before it left no longer matters."""
        return self.stalled if self.online else ""

    @property
    def takes_work(self) -> bool:
        return self.online and self.state == self.State.ONLINE and not self.draining

    def serves(self, target: str) -> bool:
        return target == self.name or target in self.pools
