"""What every request passes through before Django's own middleware."""

from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse

from . import health
from .problems import is_for_programs, problem, too_large

Handler = Callable[[HttpRequest], HttpResponse]
MOST_DISCARDED = 128 * 2**20
CONTENT_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self';"
    " frame-ancestors 'none'"
)


def answer_health_checks(inner: Handler) -> Handler:
    """This comes first, because a health check uses neither the site's host name nor HTTPS."""
    return lambda request: health.check(request) if request.path_info == "/healthz" else inner(request)


def check_request(inner: Handler) -> Handler:
    return lambda request: _wrong_host(request) or _wrong_size(request) or _holds_nul(request) or inner(request)


def set_content_policy(inner: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponse:
        response = inner(request)
        response.setdefault("Content-Security-Policy", CONTENT_POLICY)
        response.setdefault("Cache-Control", "no-store")
        return response

    return handle


def _wrong_host(request: HttpRequest) -> HttpResponse | None:
    try:
        request.get_host()
    except DisallowedHost:
        # The answer is plain text, because the requests for a page's styles would be refused too.
        message = f"This server does not answer to '{request.headers.get('Host')}'. Add it to ORCHMON_ALLOWED_HOSTS.\n"
        return HttpResponse(message, status=400, content_type="text/plain; charset=utf-8")
    return None


def _wrong_size(request: HttpRequest) -> HttpResponse | None:
    length = request.META.get("CONTENT_LENGTH", "")
    if not length and "HTTP_TRANSFER_ENCODING" in request.META:  # Django would treat the body as empty.
        return problem(request, 411, "Send the body with a Content-Length, not in chunks.")
    if not str(length).isdecimal() or int(length) <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        return None
    # The body is read and dropped, because a client that is cut off while it sends never reads the answer.
    with suppress(OSError):
        while int(length) <= MOST_DISCARDED and request.read(2**20):
            pass
    return too_large(request)


def _holds_nul(request: HttpRequest) -> HttpResponse | None:
    """PostgreSQL can neither store nor search for NUL."""
    texts = [request.path_info, request.META.get("QUERY_STRING", "").replace("%00", "\0")]
    is_form = request.content_type in ("application/x-www-form-urlencoded", "multipart/form-data")
    if is_form and not is_for_programs(request):
        texts += [value for _, values in request.POST.lists() for value in values]
    return problem(request, 422, "Text may not hold a NUL character.") if "\0" in "".join(texts) else None
