"""A worker's hold on its name, and its own view of whether that hold is sound."""

import logging
import threading
from collections.abc import Callable
from time import monotonic

from django.conf import settings

from orchestration.models import Workstation
from orchestration.operations import workstations

from .guardian import Guardian

log = logging.getLogger(__name__)
SOUND_FOR = 0.8  # of a lease: the guardian strikes then, well before anyone else may declare the worker lost
RENEWALS = 10  # to a lease


class Lease:
    def __init__(self, token: str, guardian: Guardian) -> None:
        self.token, self.state = token, Workstation.State.ONLINE
        self.on_doubt: Callable[[], None] = lambda: None
        self.doubts, self._settled = 0, 0
        self._guardian, self._seconds = guardian, settings.LEASE_SECONDS
        self._renewed = self._steady_since = -self._seconds
        self._changed = threading.Condition()

    def renew(self) -> bool:
        """Returns whether the name is still this worker's."""
        asked = monotonic()
        if not workstations.renew(self.token, self.state):
            if not workstations.renew(self.token, self.state, lapsed=True):
                return False
            log.warning("The lease had lapsed, and is taken up again.")
            self.doubt()
        if monotonic() - self._renewed > self._seconds / 2:
            self._steady_since = monotonic()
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

    @property
    def may_judge(self) -> bool:
        """After an outage, others get a full lease to come back before this worker declares them lost."""
        now = monotonic()
        return now - self._renewed < self._seconds / 2 and now - self._steady_since >= self._seconds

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
