"""The faults. Each lasts for as long as its `with` block, and strikes one part of an installation."""

import os
import resource
import signal
from contextlib import contextmanager, suppress
from uuid import uuid4

import psutil
from redis import Redis

from tests.machines.helpers import guardian_servers_of
from tests.support.waiting import until

WORKER = "any worker"


def kill(installation, name):
    return installation.killed(name)


@contextmanager
def freeze(installation, name):
    process = installation.parts[name]
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def _guardians(installation, name):
    with suppress(psutil.Error):
        return set(guardian_servers_of(installation.parts[name].pid))
    return set()


def _kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def kill_guardian(installation, name):
    _kill_all(guardians := until(lambda: _guardians(installation, name), "a guardian"))
    yield
    until(lambda: _guardians(installation, name) - guardians, "the next guardian")


@contextmanager
def kill_with_guardian(installation, name):
    with freeze(installation, name):  # Otherwise the worker would start another server.
        _kill_all(_guardians(installation, name))
        with installation.killed(name):
            yield


def black_hole(installation, name):
    return installation.database_proxies[name].black_hole()


def reset(installation, name):
    return installation.database_proxies[name].reset()


@contextmanager
def kill_web(installation, name):
    with suppress(psutil.NoSuchProcess):
        _kill_all(psutil.Process(installation.parts[name].pid).children())
    with installation.killed(name):
        yield


@contextmanager
def empty_redis(installation, _):
    with Redis.from_url(installation.redis.url) as client:
        client.flushall()
    yield


@contextmanager
def stop_server(installation, name):
    server = getattr(installation, name)
    server.stop()
    try:
        yield
    finally:
        server.start()


def stop_mail(installation, _):
    return installation.mail_proxy.reset()


@contextmanager
def fill_disk(installation, name):
    def filler():
        return {"workflow": f"filler/{uuid4().hex}", "jobs": {"a": "#" + "x" * 200_000}, "steps": ["a"]}

    until(installation.all_online, "up")
    if installation.mounted:
        full_disk = _file_that_fills_the_disk(installation.home / "filler")
    else:
        full_disk = _no_file_may_grow(installation.parts[name].pid)
    with full_disk:
        until(lambda: not installation.ask("/definitions", filler()), "the room inside SQLite's files to be used up")
        yield


@contextmanager
def kill_on_a_full_disk(installation, name):
    with fill_disk(installation, name):
        (process := installation.parts[name]).kill()
        process.wait()
        yield


@contextmanager
def _file_that_fills_the_disk(path):
    with path.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
    try:
        yield
    finally:
        os.truncate(path, 0)


@contextmanager
def _no_file_may_grow(pid):
    """Limits the parts of `up`, which share a session that no job is in."""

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


# Each row gives a name, the fault, the part that it strikes, and how often it comes in a round.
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
    """Chooses every kind once, and then shuffled rounds, so that even a short plan has them all."""
    chosen = chance.sample(kinds, len(kinds))
    while len(chosen) < number:
        one_round = [kind for kind in kinds for _ in range(kind[-1])]
        chosen += chance.sample(one_round, len(one_round))
    return chosen[:number]
