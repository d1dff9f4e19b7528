"""Tells workers that there is work. A ring that gets lost costs a moment, since they also look by themselves."""

import atexit
import logging
import os
import threading
import time
from collections.abc import Callable, Collection

from django.conf import settings

from orchestration.rate_limit import RateLimitFilter

log = logging.getLogger(__name__)
log.addFilter(RateLimitFilter())
PAUSE = 0.01  # rings that follow this closely go as one message

listeners: list[Callable[[Collection[str]], None]] = []  # the worker in this process, if there is one
_unsent: set[str] = set()
_lock = threading.Lock()
_sender: threading.Thread | None = None


def notify(targets: Collection[str]) -> None:
    """Never waits for the broker."""
    global _sender
    for listener in listeners:
        listener(targets)
    if settings.BROKER_URL:
        with _lock:
            _unsent.update(targets)
            if _sender is None:
                sender = threading.Thread(target=_send, name="bell", daemon=True)
                sender.start()
                _sender = sender  # only now can it be joined


def _send() -> None:
    global _sender
    from orchestration.worker.app import announce  # Celery is slow to import, and most commands never need it

    while True:
        with _lock:
            targets = sorted(_unsent)
            _unsent.clear()
            if not targets:
                _sender = None
                return
        try:
            announce(targets)
        except Exception as error:
            log.warning("The broker cannot be reached (%s). Workers will find the work by themselves.", error)
            time.sleep(5)
        time.sleep(PAUSE)


@atexit.register
def _let_the_last_ring_out() -> None:
    if sender := _sender:
        sender.join(1)


def _forget_the_parents_thread() -> None:
    global _lock, _sender
    _lock, _sender = threading.Lock(), None


os.register_at_fork(before=_let_the_last_ring_out, after_in_child=_forget_the_parents_thread)
