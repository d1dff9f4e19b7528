"""A worker's hold on its name, and its own view of whether that hold is sound."""

import logging
import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from time import monotonic

from django.conf import settings

from orchestration.models import Workstation
from orchestration.operations import workstations

from .guardian import Guardian

log = logging.getLogger(__name__)
SOUND_FOR = 0.8  # of a lease: the guardian strikes then, well before anyone else may declare the worker lost
RENEWALS = 10  # to a lease


class Lease:
    def __init__(self, workstation: Workstation, guardian: Guardian) -> None:
        self.token, self.state = workstation.token, Workstation.State.ONLINE
        self.on_doubt: Callable[[], None] = lambda: None
        self.doubts, self._settled = 0, 0
        self._guardian, self._seconds = guardian, settings.LEASE_SECONDS
        self._renewed = -self._seconds  # by this machine's clock
        self._steady = workstation.seen_at, workstation.seen_at  # first and last renewal with no long gap between
        self._changed = threading.Condition()

    def renew(self) -> bool:
        """Returns whether the name is still this worker's."""
        asked = monotonic()
        if not (seen := workstations.renew(self.token, self.state)):
            if not (seen := workstations.renew(self.token, self.state, lapsed=True)):
                return False
            log.warning("The lease had lapsed, and is taken up again.")
            self.doubt()
        self._steady = (seen if self._has_been_silent(seen) else self._steady[0]), seen
        if not self.running:
            self.doubt()
        self._guardian.extend(asked + self._seconds * SOUND_FOR)
        with self._changed:
            self._renewed = asked
            self._changed.notify_all()
        if self.in_doubt:
            self.on_doubt()
        return True

    @property
    def running(self) -> bool:
        return monotonic() < self._renewed + self._seconds * SOUND_FOR

    @property
    def in_doubt(self) -> bool:
        """Whether the worker must compare its runs with the database's before it starts any."""
        return self.doubts != self._settled

    def may_judge(self, now: datetime) -> bool:
        """After an outage, others get a full lease to come back before this worker declares them lost.

        By the database's clock, as leases are: this machine's stands still while it sleeps.
        """
        return not self._has_been_silent(now) and now - self._steady[0] >= timedelta(seconds=self._seconds)

    def _has_been_silent(self, now: datetime) -> bool:
        return now - self._steady[1] > timedelta(seconds=self._seconds / 2)

    def doubt(self) -> None:
        with self._changed:
            self.doubts += 1
        self.on_doubt()

    def settle(self, doubts: int) -> None:
        with self._changed:
            self._settled = doubts
            self._changed.notify_all()

    def wait_until_sound(self) -> None:
        if not self.running or self.in_doubt:
            with self._changed:
                self._changed.wait_for(lambda: self.running and not self.in_doubt)
