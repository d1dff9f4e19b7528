"""A worker's lease on its workstation's name, and what the worker itself knows about that lease."""

import logging
import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from time import monotonic

from django.conf import settings

from orchestration.models import Workstation
from orchestration.operations import workstations

from .guardian.pool import GuardianPool

log = logging.getLogger(__name__)
# The worker trusts its lease for this part of its length. Then the guardians kill the fenced jobs, well before
# another worker may declare this one lost.
TRUSTED_PART = 0.8
RENEWALS = 10  # The lease is renewed this often within its length.


class Lease:
    """After a lapse or an outage the lease is in doubt: others may have declared this worker's runs lost.

    Nothing starts until the dispatcher has compared its runs with the database, and has called `settle`.
    """

    def __init__(self, workstation: Workstation, guardians: GuardianPool) -> None:
        self.token, self.state = workstation.token, Workstation.State.ONLINE
        self.on_doubt: Callable[[], None] = lambda: None
        self.doubts, self._settled_doubts = 0, 0
        self._guardians, self._seconds = guardians, settings.LEASE_SECONDS
        self._trusted_until = 0.0  # This is a time of the monotonic clock. The next two are the database's.
        self._last_renewal = self._connected_since = workstation.seen_at
        self._changed = threading.Condition()

    def renew(self) -> bool:
        """Returns False if another worker has taken over the name."""
        asked_at = monotonic()
        if not (renewed_at := workstations.renew(self.token, self.state)):
            if not (renewed_at := workstations.renew(self.token, self.state, lapsed=True)):
                return False
            log.warning("The lease had lapsed, and is taken up again.")
            self.doubt()
        if self._has_been_silent(renewed_at):
            self._connected_since = renewed_at
        self._last_renewal = renewed_at
        if not self.running:
            self.doubt()
        # Any doubt is raised before the guardians get more time; `Execution` relies on that sequence.
        trusted_until = asked_at + self._seconds * TRUSTED_PART
        self._guardians.extend(trusted_until)
        with self._changed:
            self._trusted_until = trusted_until
            self._changed.notify_all()
        if self.in_doubt:
            self.on_doubt()
        return True

    @property
    def running(self) -> bool:
        """Whether the last renewal is recent enough to be trusted."""
        return monotonic() < self._trusted_until

    @property
    def in_doubt(self) -> bool:
        """Whether the worker must compare its runs with the database before it starts any."""
        return self.doubts != self._settled_doubts

    def may_judge(self, now: datetime) -> bool:
        """Whether this worker may declare others lost. After an outage they get a full lease to come back first.

        `now` is the database's time, because this machine's monotonic clock stands still while the machine sleeps.
        """
        return not self._has_been_silent(now) and now - self._connected_since >= timedelta(seconds=self._seconds)

    def _has_been_silent(self, now: datetime) -> bool:
        return now - self._last_renewal > timedelta(seconds=self._seconds / 2)

    def doubt(self) -> None:
        with self._changed:
            self.doubts += 1
        self.on_doubt()

    def settle(self, doubts: int) -> None:
        """Takes the value that `doubts` had before the comparison, so that a doubt raised meanwhile remains."""
        with self._changed:
            self._settled_doubts = doubts
            self._changed.notify_all()

    def wait_until_sound(self) -> None:
        """Returns when the lease is running and not in doubt."""
        if not self.running or self.in_doubt:
            with self._changed:
                self._changed.wait_for(lambda: self.running and not self.in_doubt)
