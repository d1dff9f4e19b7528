"""Limits how often a message is logged, so that an outage does not flood the log."""

import logging
from time import monotonic

QUIET = 30  # seconds


class RateLimitFilter(logging.Filter):
    """Lets each of a logger's messages through only now and then, and without its traceback."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[object, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if monotonic() < self._quiet_until.get(record.msg, 0):
            return False
        self._quiet_until[record.msg], record.exc_info = monotonic() + QUIET, None
        return True
