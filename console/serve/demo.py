"""The demo: the workflows in examples/demo, and a small ERP system on loopback that keeps going down."""

import itertools
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from console.accounts import users
from orchestration import language
from orchestration.models import Order
from orchestration.operations import definitions
from orchestration.operations.submit import Submission, submit
from orchestration.principal import Principal
from orchestration.refusals import Refusal
from orchestration.worker import outage

PRINCIPAL = Principal("demo")
DOWN_SECONDS, UP_SECONDS = 45, 75
SENT_A_SECOND_WHILE_DOWN = 4


def prepare() -> None:
    """Call this before the worker starts, since its jobs inherit the environment."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        os.environ["DEMO_ERP_PORT"] = str(free.getsockname()[1])
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ.get('PATH', os.defpath)}"  # Jobs run python3.
    files = sorted((settings.ASSETS / "examples" / "demo").glob("*.yaml"))
    definitions.apply([document for path in files for document in language.read(path.read_bytes())], PRINCIPAL)
    if not Order.objects.filter(workflow__name="finance/nightly-close", ended_at=None).exists():
        _submit(
            Submission("finance/nightly-close"),
            Submission("search/reindex"),
            Submission("billing/export"),
            Submission("stores/rollup"),
            Submission("search/reindex", start_at=timezone.now() + timedelta(hours=2)),
            *(Submission("ledger/post", {"batch": str(number)}) for number in range(1, 5)),
        )


def new_password() -> str:
    """Resets the admin's password at each start, since a demo has nothing to protect and nobody notes it down."""
    password = secrets.token_urlsafe(15)
    users.set_password(users.find("admin"), password, PRINCIPAL)
    return password


def play() -> None:
    numbers = itertools.count(int(time.time()) % 100_000)

    def send_for(seconds: float, pause: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            _submit(Submission("edi/send-orders", {"file": f"order_{next(numbers)}.xml"}))
            time.sleep(pause)

    while True:
        send_for(DOWN_SECONDS, 1 / SENT_A_SECOND_WHILE_DOWN)
        with _erp_is_up():
            send_for(UP_SECONDS, 2)


def _submit(*submissions: Submission) -> None:
    with suppress(Refusal):  # A visitor may have disabled or changed the workflow.
        outage.retry_on_outage(lambda: submit(submissions, PRINCIPAL))


class _Erp(BaseHTTPRequestHandler):
    def do_PUT(self) -> None:
        self.send_response(201)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the terminal quiet."""


@contextmanager
def _erp_is_up() -> Iterator[None]:
    with ThreadingHTTPServer(("127.0.0.1", int(os.environ["DEMO_ERP_PORT"])), _Erp) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()
