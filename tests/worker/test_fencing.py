"""What keeps a job from running twice at once, at moments too brief to hit from outside."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from orchestration.models import Workstation
from orchestration.operations import workstations
from orchestration.worker.guardian import Guardian
from orchestration.worker.jobs.process import Process
from orchestration.worker.lease import Lease
from tests.support.waiting import alive, until

ONLINE, LOST, STOPPED = Workstation.State.ONLINE, Workstation.State.LOST, Workstation.State.STOPPED


@pytest.fixture(scope="module")
def guardian():
    return Guardian()


@pytest.fixture
def clock(monkeypatch):
    """The database's, which moves only when a test says so."""
    times = [timezone.now()]
    monkeypatch.setattr("orchestration.db.time.now", lambda exact=False: times[-1])
    return lambda seconds: times.append(times[-1] + timedelta(seconds=seconds)) or times[-1]


@pytest.mark.parametrize(("lease_left", "expected"), [(3600, (0, False, [b"ran\n"])), (-1, (-9, True, []))])
def test_a_job_that_starts_after_its_lease_never_runs_a_line(guardian, tmp_path, lease_left, expected):
    guardian.extend(time.monotonic() + lease_left)
    process, output = Process("echo ran", "job", {}, guardian, lambda: tmp_path, fenced=True), []
    if lease_left < 0:
        until(lambda: not alive(process._child.pid), "the guardian")
    assert (process.wait(output.append, output.append), process.fenced_off, output) == expected


def test_a_job_that_has_just_ended_by_itself_does_not_count_as_stopped(guardian, tmp_path):
    process = Process("exit 3", "job", {}, guardian, lambda: tmp_path)
    until(lambda: not alive(process._child.pid), "the job to end")
    process.stop(at_once=True)
    assert (process.wait(len, len), process.stopped) == (3, False)


@pytest.mark.django_db
def test_after_a_silence_of_its_own_a_worker_judges_nobody_for_a_lease(guardian, clock):
    lease = Lease(workstations.join("judge", [], 1, "token", None), guardian)

    def renewing_for(seconds):
        return [lease.may_judge(now) for _ in range(seconds // 2) if (now := clock(2)) and lease.renew()]

    assert renewing_for(22) == [False] * 9 + [True] * 2
    assert not lease.may_judge(clock(3600))  # as when a laptop wakes, whose monotonic clock has not moved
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
