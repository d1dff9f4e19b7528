"""The lease, at moments that are too brief to hit from outside."""

from datetime import timedelta

import pytest
from django.utils import timezone

from orchestration.models import Workstation
from orchestration.operations import workstations
from orchestration.worker.lease import Lease

ONLINE, LOST, STOPPED = Workstation.State.ONLINE, Workstation.State.LOST, Workstation.State.STOPPED


@pytest.fixture
def clock(monkeypatch):
    """Returns a function that moves the database's clock on. It stands still otherwise."""
    times = [timezone.now()]
    monkeypatch.setattr("orchestration.db.time.now", lambda exact=False: times[-1])
    return lambda seconds: times.append(times[-1] + timedelta(seconds=seconds)) or times[-1]


@pytest.mark.django_db
def test_after_a_silence_of_its_own_a_worker_judges_nobody_for_a_lease(guardians, clock):
    lease = Lease(workstations.join("judge", [], 1, "token", None), guardians)

    def renewing_for(seconds):
        return [lease.may_judge(now) for _ in range(seconds // 2) if (now := clock(2)) and lease.renew()]

    assert renewing_for(22) == [False] * 9 + [True] * 2
    assert not lease.may_judge(clock(3600))  # A laptop has woken, and its monotonic clock has not moved.
    assert renewing_for(24) == [False] * 10 + [True] * 2


@pytest.mark.django_db
def test_a_lease_that_lapses_while_the_judge_is_held_up_does_not_count(clock):
    workstations.join("other", [], 1, "token", None)
    began, later = clock(19), clock(600)
    workstations.find_lost(began)
    assert Workstation.objects.get().state == ONLINE
    workstations.find_lost(later)
    assert Workstation.objects.get().state == LOST


@pytest.mark.django_db
def test_a_last_renewal_does_not_bring_back_a_worker_that_has_left():
    workstations.join("gone", [], 1, "token", None)
    workstations.leave("token")
    assert (workstations.renew("token", ONLINE, lapsed=True), Workstation.objects.get().state) == (None, STOPPED)
