"""Keeps clients that stop reading from holding up the others.

Gunicorn's thread waits for as long as a client does not read its reply. So gunicorn gets many threads, which only
write to sockets, and Django runs in a small pool of its own. That pool also bounds the connections to the database.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.http import HttpResponse, StreamingHttpResponse

# A download is dropped once its client has not taken the next piece for this long.
STALLED_SECONDS = 600


class RequestPool:
    """A WSGI application that runs Django's `application` in a fixed number of threads."""

    def __init__(self, application: Callable[..., Any], threads: int) -> None:
        self._application = application
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="django")

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        body: Iterable[bytes] = self._pool.submit(self._respond, environ, start_response).result()
        if isinstance(body, StreamingHttpResponse):
            environ["gunicorn.socket"].settimeout(STALLED_SECONDS)
            return self._stream(body)
        return body

    def _respond(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Any:
        response = self._application(environ, start_response)
        if not isinstance(response, HttpResponse):
            return response
        # Closing ends Django's request, which must happen in the thread whose database connection it used.
        response.close()
        return [response.content]

    def _stream(self, response: StreamingHttpResponse) -> Iterator[bytes]:
        """Borrows a thread of the pool for each piece, and gives it back before the piece is sent."""
        pieces = iter(response)
        try:
            while (piece := self._pool.submit(next, pieces, None).result()) is not None:
                yield piece
        finally:
            self._pool.submit(response.close).result()
