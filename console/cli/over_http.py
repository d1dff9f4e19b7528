"""Sends a command's API calls to the server at ORCHMON_URL. It uses urllib, which loads much faster than requests."""

import ssl
from collections.abc import Iterator
from functools import cache
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, OpenerDirector, Request, build_opener

import click

from .replies import Reply, Unavailable
from .server import server_url, token

# These are seconds of silence. One POST may restart a million orders.
TIMEOUTS = {"GET": 120, "POST": 3600}
PIECE_BYTES = 64 * 1024
GATEWAY_FAILURES = (502, 503, 504)


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the token to another address, and turn a POST into a GET."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


@cache
def _opener() -> OpenerDirector:
    return build_opener(_NoRedirects)


def send(method: str, path: str, query: str, body: bytes) -> Reply:
    url = f"{server_url()}/api/v1{path}{'?' if query else ''}{query}"
    headers = {"Authorization": f"Bearer {token()}", "Content-Type": "application/json", "User-Agent": "orchmon"}
    request = Request(url, body if method == "POST" else None, headers, method=method)
    try:
        response = _opener().open(request, timeout=TIMEOUTS[method])
    except HTTPError as refusal:
        response = refusal
    except (OSError, HTTPException) as error:
        raise _failure(error) from None
    if problem := _not_from_the_api(response):
        response.close()
        raise problem
    return Reply(response.status, _pieces(response))


def _not_from_the_api(response: Any) -> Exception | None:
    """A proxy, a sign-in page or another program may answer in the API's place."""
    media_type, status, url = response.headers.get_content_type(), response.status, server_url()
    if status == 401:
        return click.ClickException(f"{url} does not accept ORCHMON_TOKEN. It is wrong, revoked or has expired.")
    if media_type == "application/json" or (status == 200 and media_type != "text/html"):
        return None
    if status in GATEWAY_FAILURES:
        return Unavailable.because(f"{url} cannot be reached: its proxy answers {status} {response.reason}.")
    if location := response.headers.get("Location"):
        return click.ClickException(f"{url} redirects to {location.partition('/api/v1')[0]!r}. Correct ORCHMON_URL.")
    said = response.read(200).decode(errors="replace").strip() if media_type == "text/plain" else response.reason
    return click.ClickException(f"{url} does not answer like the API of Orchestration Monitor: {status} {said!r}.")


def _pieces(response: Any) -> Iterator[bytes]:
    with response:
        try:
            while piece := response.read(PIECE_BYTES):
                yield piece
        except (OSError, HTTPException) as error:
            raise _failure(error) from None
        if response.length:  # A read of a given size does not notice that the reply is shorter than it was said to be.
            raise Unavailable.because(f"{server_url()} broke off its reply.")


def _failure(error: Exception) -> Exception:
    cause = error.reason if isinstance(error, URLError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        advice = "SSL_CERT_FILE can name the certificate of your own authority"
        return click.ClickException(f"{server_url()} is not trusted: {cause.verify_message}. {advice}.")
    return Unavailable.because(f"{server_url()} cannot be reached: {getattr(cause, 'strerror', None) or cause}.")
