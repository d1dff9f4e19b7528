import os
from contextlib import suppress

import pytest

from orchestration.worker.guardian.messages import JobRequest
from orchestration.worker.guardian.pool import GuardianPool
from orchestration.worker.jobs.process import Process
from orchestration.worker.jobs.scratch import Scratch
from orchestration.worker.jobs.scripts import command_for
from tests.support.waiting import until


@pytest.fixture(scope="session")
def guardians(tmp_path_factory):
    return GuardianPool(tmp_path_factory.mktemp("guardians"))


class Script:
    """A script that runs under a real guardian in a folder of its own, with no worker and no database."""

    def __init__(self, guardians, folder, text, shell=None, env=None, variables=None, **request):
        self.folder, self.stdout, self.stderr = folder, "", ""
        environment = {b"PATH": os.environb[b"PATH"]} | (env or {})
        self.command = command_for(text, shell, "job", environment, variables or {}, Scratch(folder, "scratch"))
        self.process = Process(guardians, JobRequest(*self.command, directory=str(folder), **request))

    def wait(self):
        stdout, stderr = bytearray(), bytearray()
        try:
            self.outcome = self.process.wait(stdout.extend, stderr.extend, pytest.fail)
        finally:
            self.stdout, self.stderr = stdout.decode(), stderr.decode()
        return self

    def pid_in(self, name):
        """Waits until the script has written a process id to that file."""

        def read():
            with suppress(FileNotFoundError):
                return (self.folder / name).read_text().strip()

        return int(until(read, f"the file {name}", every=0.005))


@pytest.fixture
def start(guardians, tmp_path):
    return lambda text, pool=guardians, **options: Script(pool, tmp_path, text, **options)


@pytest.fixture
def run(start):
    return lambda text, **options: start(text, **options).wait()
