"""Makes sure that a form takes effect once, however often a double click, a reload or a retry sends it.

Each rendering of a form carries a new key (see `parts/form_keys.html`). The first request with a key stores it, and
any later one is turned away before it reaches its view.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.contrib import messages
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from orchestration.operations.isolation import OUTAGE

from .models import SentForm
from .pages.replies import refused
from .problems import explain, is_for_programs

KEEP_KEYS_FOR = timedelta(days=30)  # This is longer than a sign-in lasts.
SENT_ALREADY = "This form had been sent already, so nothing was done a second time."


def form_keys(request: HttpRequest) -> dict[str, Callable[[], UUID]]:
    """A context processor. A template gets a new key each time that it uses `new_form_key`."""
    return {"new_form_key": uuid4}


class HandleEachFormOnce(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        key = _key_of(request)
        try:
            if key is None or _store(key):
                return None
        except OUTAGE as error:  # Django hands only a view's errors to `AnswerProblems`.
            return explain(request, error)
        if "HX-Request" in request.headers:
            return refused(SENT_ALREADY)
        messages.error(request, SENT_ALREADY)
        return redirect(request.path)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        # After such a refusal nothing has changed and the same form is still open, so it may be sent again.
        if response.status_code in (409, 422) and (key := _key_of(request)):
            with transaction.atomic():
                SentForm.objects.filter(key=key).delete()
        return response


def _key_of(request: HttpRequest) -> UUID | None:
    # A preview inside a dialog sends the form's fields too, but its answer goes elsewhere and it changes nothing.
    is_preview = request.headers.get("HX-Target", "dialog") != "dialog"
    if request.method != "POST" or is_for_programs(request) or is_preview:
        return None
    try:
        return UUID(request.POST.get("once", ""))
    except ValueError:
        return None


def _store(key: UUID) -> bool:
    """Returns False if the key was stored before."""
    try:
        with transaction.atomic():
            SentForm.objects.filter(at__lt=timezone.now() - KEEP_KEYS_FOR).delete()
            SentForm.objects.create(key=key, at=timezone.now())
    except IntegrityError:
        return False
    return True
