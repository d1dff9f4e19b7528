"""`orchmon` inside a job."""

import os
import socket
import subprocess
import tempfile

import pytest

from tests.support.system import ORCHMON


def start(path, *words):
    env = os.environ | {"ORCHMON_SOCKET": path, "ORCHMON_RUN": "7", "PYTHONPROFILEIMPORTTIME": "1"}
    return subprocess.Popen([ORCHMON, *words], env=env, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("words", [("checkpoint", "row 5"), ("progress", "40", "loading"), ("set", "name", "é")])
def test_it_loads_nothing_heavy(words):
    with tempfile.TemporaryDirectory() as folder, socket.create_server(f"{folder}/s", family=socket.AF_UNIX) as worker:
        worker.settimeout(45)
        client = start(f"{folder}/s", *words)
        with worker.accept()[0] as connection, connection.makefile("rb") as request:
            assert request.read().decode().split("\0") == ["", "7", *words]
            connection.sendall(b"\0")
        loaded = {line.rpartition("|")[2].strip() for line in client.communicate()[1].splitlines()}
    assert (client.returncode, "orchestration.worker.jobs.client" in loaded) == (0, True)
    assert loaded.isdisjoint({"django", "celery", "click", "pydantic", "msgspec"})


def test_it_says_when_the_worker_is_gone():
    client = start("no-such-socket", "checkpoint", "x")
    assert "orchmon checkpoint: The worker cannot be reached: No such file" in client.communicate()[1]
    assert client.returncode == 1
