"""The faults. Each lasts for as long as its `with` block, and strikes a lab's part by name."""

import os
import resource
import signal
from contextlib import contextmanager, suppress
from uuid import uuid4

import psutil
from redis import Redis

from tests.machines.scenes import guardian_servers_of
from tests.support.waiting import until

WORKER = "any worker"


def kill(lab, name):
    return lab.killed(name)


@contextmanager
def freeze(lab, name):
    process = lab.parts[name]
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def _guardians(lab, name):
    with suppress(psutil.Error):
        return set(guardian_servers_of(lab.parts[name].pid))
    return set()


def _kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def kill_guardian(lab, name):
    _kill_all(victims := until(lambda: _guardians(lab, name), "a guardian"))
    yield
    until(lambda: _guardians(lab, name) - victims, "the next guardian")


@contextmanager
def kill_with_guardian(lab, name):
    with freeze(lab, name):  # or it would start the next guardian
        _kill_all(_guardians(lab, name))
        with lab.killed(name):
            yield


def black_hole(lab, name):
    return lab.lines[name].black_hole()


def reset(lab, name):
    return lab.lines[name].reset()


@contextmanager
def kill_web(lab, name):
    with suppress(psutil.NoSuchProcess):
        _kill_all(psutil.Process(lab.parts[name].pid).children())
    with lab.killed(name):
        yield


@contextmanager
def empty_redis(lab, _):
    with Redis.from_url(lab.redis.url) as client:
        client.flushall()
    yield


@contextmanager
def stop_server(lab, name):
    server = getattr(lab, name)
    server.stop()
    try:
        yield
    finally:
        server.start()


def stop_mail(lab, _):
    return lab.mail_line.reset()


@contextmanager
def fill_disk(lab, name):
    def filler():
        return {"workflow": f"filler/{uuid4().hex}", "jobs": {"a": "#" + "x" * 200_000}, "steps": ["a"]}

    until(lab.all_online, "up")
    with _ballast(lab.home / "ballast") if lab.mounted else _no_file_may_grow(lab.parts[name].pid):
        until(lambda: not lab.ask("/definitions", filler()), "the room inside SQLite's files to be used up")
        yield


@contextmanager
def kill_on_a_full_disk(lab, name):
    with fill_disk(lab, name):
        (process := lab.parts[name]).kill()
        process.wait()
        yield


@contextmanager
def _ballast(path):
    with path.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
    try:
        yield
    finally:
        os.truncate(path, 0)


@contextmanager
def _no_file_may_grow(pid):
    """For the parts of `up`, which share a session that no job is in."""

    def limit(size):
        for process in up.children(recursive=True) if up.is_running() else ():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if os.getsid(process.pid) == pid:
                    process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    up = psutil.Process(pid)
    limit(0)
    try:
        yield
    finally:
        limit(resource.RLIM_INFINITY)


# What each is called, what it does, to which part, and how often it comes in a round.
PRODUCTION = [
    ("worker killed", kill, WORKER, 3),
    ("worker and guardian server killed", kill_with_guardian, WORKER, 1),
    ("worker frozen", freeze, WORKER, 4),
    ("guardian server killed", kill_guardian, WORKER, 2),
    ("worker cut off: black hole", black_hole, WORKER, 2),
    ("worker cut off: reset", reset, WORKER, 2),
    ("PostgreSQL stopped hard", stop_server, "postgres", 2),
    ("web server killed", kill_web, "web", 1),
    ("Redis emptied", empty_redis, "redis", 1),
    ("Redis restarted", stop_server, "redis", 1),
    ("mail server down", stop_mail, "mail", 1),
]
EMBEDDED = [
    ("up killed", kill, "up", 2),
    ("disk full", fill_disk, "up", 2),
    ("up killed on a full disk", kill_on_a_full_disk, "up", 1),
]


def plan(chance, kinds, number):
    """Every kind once, and then shuffled rounds, so that even a short plan has them all."""
    chosen = chance.sample(kinds, len(kinds))
    while len(chosen) < number:
        one_round = [kind for kind in kinds for _ in range(kind[-1])]
        chosen += chance.sample(one_round, len(one_round))
    return chosen[:number]
