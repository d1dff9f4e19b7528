"""Private PostgreSQL and Redis servers."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from .waiting import answers, free_port, until


class Missing(Exception):
    """A program is not installed."""


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if found is None:
        raise Missing(f"{name} is not installed")
    return found


class Server:
    stop_signal = signal.SIGKILL

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def stop(self):
        """Stops it without warning. `start` brings it back on the same port."""
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # It writes no checkpoint, and so recovers as from a crash.

    def __init__(self, durable=False):
        debian_folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        initdb, self.program = program("initdb", *debian_folders), program("postgres", *debian_folders)
        self.folder, self.port, self.durable = Path(tempfile.mkdtemp(prefix="postgres-")), free_port(), durable
        self.user = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root.
        if self.user:
            shutil.chown(self.folder, "nobody")
        command = [initdb, "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-sync", "-D", self.folder / "data"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **self.user)
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder, *([] if self.durable else ["-F"])]
        with (self.folder / "log").open("ab") as log:
            command = [self.program, "-D", self.folder / "data", *options]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **self.user)
        until(self._ready, "PostgreSQL")

    def _ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self, copy_of="template1"):
        """`copy_of` is the name or the URL of a database that nobody is connected to."""
        name = f"orchmon_{uuid.uuid4().hex[:12]}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {copy_of.rpartition('/')[2]}")
        return f"postgres://postgres@127.0.0.1:{self.port}/{name}"


class Redis(Server):
    def __init__(self):
        self.program = program("redis-server")
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="redis-")), free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=self.folder)
        until(lambda: answers(self.port), "Redis")
