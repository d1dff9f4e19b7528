"""A guardian reaches every process of its job, and no other."""

import os
import shlex
import signal
import socket
import sys
import time
from pathlib import Path

import psutil
import pytest

from orchestration.worker.guardian import pool
from orchestration.worker.guardian.pool import GuardianPool
from orchestration.worker.jobs.process import GuardianDied, LeaseExpired
from tests.support.waiting import alive, until

# This ignores TERM, has no output and an empty environment, and writes its id to the file `pid`.
STUBBORN = """env -i /bin/sh -c 'trap "" TERM; echo $$ > pid; exec /bin/sleep 60' > /dev/null 2>&1"""


def python(code):
    return shlex.join([sys.executable, "-Sc", f"import os, sys; {code}; os.execvp(sys.argv[1], sys.argv[1:])"])


NEW_GROUP, NEW_SESSION = python("os.setpgid(0, 0)"), python("os.setsid()")
HIDING_PLACES = {
    "the script's group": f"{STUBBORN}",
    "another group, as under timeout": f"{NEW_GROUP} {STUBBORN}",
    "job control": f"set -m; {STUBBORN} & wait",
    "another session": f"{NEW_SESSION} {STUBBORN}",
    "a double fork": f"( ({NEW_SESSION} {STUBBORN} &) & ); sleep 60",
}
everywhere = pytest.mark.parametrize("script", HIDING_PLACES.values(), ids=HIDING_PLACES)
HOUR = 3600


def guardian_of(job):
    return psutil.Process(job.process._guardian.pid)


@everywhere
@pytest.mark.parametrize("at_once", [False, True])
def test_a_stop_reaches_every_descendant(start, script, at_once):
    job = start(script, grace=HOUR if at_once else 0.05)
    pid = job.pid_in("pid")
    job.process.stop(at_once)
    assert (job.wait().outcome.stop_reason, alive(pid)) == ("request", False)


@everywhere
def test_the_end_of_the_lease_reaches_every_descendant(guardians, start, script):
    guardians.extend(time.monotonic() + HOUR)
    job = start(script, grace=HOUR, fenced_until=guardians.good_until)
    pid = job.pid_in("pid")
    guardians.extend(time.monotonic())
    until(lambda: not alive(pid), "the guardian to act by itself")
    assert job.wait().outcome.stop_reason == "lease"


@everywhere
def test_the_workers_death_reaches_every_descendant(guardians, start, script):
    job = start(script, grace=HOUR)
    pid, guardian = job.pid_in("pid"), guardian_of(job)
    guardians.discard(job.process._guardian)
    until(lambda: not alive(guardian.pid), "the guardian to exit")
    assert not alive(pid)


def test_a_timeout_reaches_every_descendant(start):
    job = start(HIDING_PLACES["a double fork"], timeout=2, grace=0.05)
    pid = job.pid_in("pid")
    assert (job.wait().outcome.stop_reason, alive(pid)) == ("timeout", False)


def test_every_descendant_gets_term_and_the_time_to_clean_up(start):
    tidy = "trap 'sleep 0.2; echo cleaned up; exit' TERM; echo $$ > pid; while :; do sleep 0.05; done 2> /dev/null"
    job = start(f"{NEW_SESSION} sh -c {shlex.quote(tidy)}", grace=HOUR)
    job.pid_in("pid")
    job.process.stop()
    assert job.wait().stdout == "cleaned up\n"


def test_a_stop_spares_other_jobs_and_what_earlier_jobs_have_kept(start, run):
    kept = run("sleep 60 & echo $! > kept", keep_processes=True).pid_in("kept")
    stopped, other = start(STUBBORN), start("echo $$ > other; until [ -e go ]; do sleep 0.02; done")
    stopped.pid_in("pid"), other.pid_in("other")
    stopped.process.stop(at_once=True)
    stopped.wait()
    (other.folder / "go").touch()
    assert (other.wait().outcome.status, alive(kept)) == (0, True)
    os.kill(kept, signal.SIGKILL)


def test_background_work_gets_the_grace_to_finish_and_is_logged(run, tmp_path):
    job = run("(sleep 0.2; echo late) & seq 50000 | tee >(sleep 0.2; wc -l > count) > /dev/null", grace=HOUR)
    assert (job.outcome, job.stdout) == ((0, None, "", False), "late\n")
    assert int((tmp_path / "count").read_text()) == 50_000


def test_what_outlasts_the_grace_is_stopped_and_named(run):
    job = run(f"{NEW_GROUP} {STUBBORN} & until [ -s pid ]; do sleep 0.01; done", grace=0.1)
    pid = job.pid_in("pid")
    assert (job.outcome.status, f"(pid {pid})" in job.outcome.leftovers, alive(pid)) == (0, True, False)


def test_a_stop_ends_the_wait_for_background_work(start):
    job = start("sleep 60 & echo $! > pid; echo $$ > script", grace=HOUR)
    until(lambda: not alive(job.pid_in("script")), "the script to end")
    job.process.stop()
    assert (job.wait().outcome.stop_reason, alive(job.pid_in("pid"))) == ("request", False)


@pytest.mark.parametrize("keep_processes", [None, False, True])
def test_a_daemon_is_left_alone_at_a_normal_end_and_may_go_on_writing(run, keep_processes):
    daemon = "echo $$ > daemon; until [ -e go ]; do sleep 0.02; done; echo output; echo $$ > done"
    script = f"{NEW_SESSION} sh -c '{daemon}' & until [ -s daemon ]; do sleep 0.01; done"
    job = run(script, grace=HOUR, keep_processes=keep_processes)
    assert job.outcome == (0, None, "", True)
    (job.folder / "go").touch()
    assert job.pid_in("done") == job.pid_in("daemon")


def test_keep_processes_false_stops_the_session_and_spares_a_daemon(run):
    script = f"{NEW_SESSION} {STUBBORN} & sleep 60 & echo $! > left; until [ -s pid ]; do sleep 0.01; done"
    job = run(script, grace=HOUR, keep_processes=False)
    assert (alive(job.pid_in("left")), alive(job.pid_in("pid"))) == (False, True)
    os.kill(job.pid_in("pid"), signal.SIGKILL)


def test_a_job_that_has_just_ended_by_itself_does_not_count_as_stopped(start, run):
    job = start("echo $$ > pid; exit 3")
    until(lambda: not alive(job.pid_in("pid")), "the job to end")
    job.process.stop(at_once=True)
    assert job.wait().outcome[:2] == (3, None)
    assert run("sleep 0.05").outcome[:2] == (0, None)  # The late stop does not hit the guardian's next job.


def test_a_fenced_job_whose_lease_has_passed_runs_no_line(run, tmp_path):
    with pytest.raises(LeaseExpired):
        run("touch ran", fenced_until=time.monotonic() - 1)
    assert not (tmp_path / "ran").exists()


def test_a_job_starts_clean(run):
    """It has no file of the guardian's, no ignored signal, and no folder of the job before."""
    files = "import os; print([n for n in range(3, 200) if os.path.exists(f'/dev/fd/{n}')])"
    assert run(files, shell=sys.executable).stdout == "[]\n"
    for name in ("TERM", "INT", "HUP", "PIPE"):
        assert run(f"kill -{name} $$; sleep 5", shell="sh").outcome.status == -getattr(signal, f"SIG{name}")


def test_if_its_guardian_is_killed_the_worker_kills_the_job(start):
    job = start(f"( ({NEW_SESSION} env -i /bin/sh -c 'echo $$ > orphan; exec /bin/sleep 60' &) & ); {STUBBORN}")
    pids = job.pid_in("pid"), job.pid_in("orphan")
    guardian_of(job).kill()
    with pytest.raises(GuardianDied):
        job.wait()
    assert not any(map(alive, pids))


def test_if_its_guardian_is_killed_while_the_worker_is_frozen_the_server_kills_the_job(start):
    job = start(HIDING_PLACES["another session"])
    pid = job.pid_in("pid")
    guardian_of(job).kill()
    until(lambda: not alive(pid), "the server to kill the job")
    with pytest.raises(GuardianDied):
        job.wait()


def test_a_guardian_that_died_while_idle_costs_no_job(run):
    guardian = guardian_of(run("true"))
    guardian.kill()
    until(lambda: not alive(guardian.pid), "the guardian to die")
    assert run("true").outcome.status == 0


def test_idle_guardians_exit(guardians, start, monkeypatch):
    jobs = [start("true") for _ in range(3)]
    first, second, last = (guardian_of(job.wait()).pid for job in jobs)
    monkeypatch.setattr(pool, "LONGEST_IDLE", 0)
    guardians.dismiss_idle()
    until(lambda: not alive(first) and not alive(second), "the guardians to exit")
    assert alive(last)


@pytest.fixture(scope="module")
def without_subreaper(tmp_path_factory):
    """Guardians as they are on macOS."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("no_subreaper")), prepend=os.pathsep)
        return GuardianPool(tmp_path_factory.mktemp("guardians"))


@pytest.mark.parametrize("place", [place for place in HIDING_PLACES if place != "a double fork"])
def test_without_a_subreaper_a_stop_reaches_all_but_an_orphan_in_another_session(without_subreaper, start, place):
    job = start(HIDING_PLACES[place], pool=without_subreaper, grace=0.05)
    pid = job.pid_in("pid")
    job.process.stop()
    assert (job.wait().outcome.stop_reason, alive(pid)) == ("request", False)


def test_without_a_subreaper_background_work_counts_too(without_subreaper, run):
    assert run("(sleep 0.1; echo late) &", pool=without_subreaper, grace=HOUR).stdout == "late\n"
    job = run("sleep 60 & echo $! > pid", pool=without_subreaper, grace=0.1)
    assert (job.outcome.leftovers, alive(job.pid_in("pid"))) == (f"sleep (pid {job.pid_in('pid')})", False)


def test_a_default_socket_timeout_does_not_reach_a_guardians_socket():
    """Kombu sets one for a moment when it loses the broker. A guardian with a socket that does not block would die."""
    socket.setdefaulttimeout(2)
    try:
        ours, theirs = pool._blocking_socket_pair()
    finally:
        socket.setdefaulttimeout(None)
    with ours, theirs:
        assert (os.get_blocking(ours.fileno()), os.get_blocking(theirs.fileno())) == (True, True)
