"""Carries out a command's API calls in its own process, on the database. No web server is needed."""

from functools import cache

from orchestration.startup import open_database

from .common import local_principal
from .replies import Reply, Unavailable

_open_database_once = cache(open_database)


def send(method: str, path: str, query: str, body: bytes) -> Reply:
    _open_database_once()
    from console.api import direct  # It needs Django to be set up.

    try:
        return Reply(*direct.call(local_principal(), method, path, query, body))
    except direct.DatabaseAway as outage:
        raise Unavailable.because(str(outage)) from None
