"""The demo: the night in examples/demo, a file that comes late, and an ERP system on loopback that keeps going down."""

import itertools
import os
import secrets
import shutil
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from console.accounts import users
from orchestration import language
from orchestration.models import Order
from orchestration.operations import definitions, notes
from orchestration.operations.orders import cancel
from orchestration.operations.purge import purge_some
from orchestration.operations.submit import Submission, submit
from orchestration.principal import Principal
from orchestration.refusals import Refusal
from orchestration.worker import outage

from .demo_night import moved

PRINCIPAL = Principal("demo")
DOWN_SECONDS, UP_SECONDS = 45, 75
SENT_A_SECOND_WHILE_DOWN = 4
INBOX = Path(settings.HOME) / "demo-inbox"
NOTE_COMES_AFTER, FILE_COMES_AFTER = timedelta(seconds=15), timedelta(seconds=90)


def prepare(own_home: bool) -> datetime:
    """Returns when the night begins. Call this before the worker starts, since its jobs inherit the environment."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        os.environ["DEMO_ERP_PORT"] = str(free.getsockname()[1])
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ.get('PATH', os.defpath)}"  # Jobs run python3.
    shutil.rmtree(INBOX, ignore_errors=True)
    INBOX.mkdir()
    if own_home:
        _clear_the_last_night()
    begins = _store_the_night()
    _submit(
        Submission("billing/export", start_at=begins),
        Submission("stores/rollup", start_at=begins),
        *(Submission("ledger/post", {"batch": str(number)}, start_at=begins) for number in range(1, 5)),
    )
    return begins


def _documents(begins: datetime) -> list[language.Document]:
    files = sorted((settings.ASSETS / "examples" / "demo").glob("*.yaml"))
    return [document for path in files for document in language.read(moved(path.read_text(), begins, INBOX))]


def _store_the_night() -> datetime:
    """A schedule never starts a time that passed before it was stored, so a slow machine gets a later night."""
    lead = timedelta(seconds=2)
    while True:
        begins = (timezone.now() + lead).replace(microsecond=0)
        definitions.apply(_documents(begins), PRINCIPAL)
        if timezone.now() < begins:
            return begins
        lead *= 2


def _clear_the_last_night() -> None:
    """Deletes the orders of the demo's own workflows, or the plan would show two nights on one date."""
    names = [each.definition.name for each in _documents(timezone.now()) if each.definition.name != "edi/send-orders"]
    orders = Order.objects.filter(workflow__name__in=names)
    cancel(list(orders.filter(ended_at=None, root_id=None).values_list("id", flat=True)), PRINCIPAL)
    while purge_some(timezone.now(), orders) is not None:
        pass


def new_password() -> str:
    """Resets the admin's password at each start, since a demo has nothing to protect and nobody notes it down."""
    password = secrets.token_urlsafe(15)
    users.set_password(users.find("admin"), password, PRINCIPAL)
    return password


def play(begins: datetime) -> None:
    threading.Thread(target=_send_the_late_file, args=[begins], daemon=True).start()
    _sleep_until(begins)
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


def _sleep_until(moment: datetime) -> None:
    time.sleep(max(0, (moment - timezone.now()).total_seconds()))


def _send_the_late_file(begins: datetime) -> None:
    _sleep_until(begins + NOTE_COMES_AFTER)
    with suppress(Refusal):
        outage.retry_on_outage(_leave_a_note)
    _sleep_until(begins + FILE_COMES_AFTER)
    (INBOX / f"visa_{begins:%Y%m%d}.csv").write_text("card,amount\n")


def _leave_a_note() -> None:
    for order in Order.objects.filter(workflow__name="visa/settlement", state="waiting"):
        notes.add_to_order(order.id, PRINCIPAL, "The card processor is resending the file")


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
