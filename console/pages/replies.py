"""How a view answers a button or a dialog's form."""

from django.http import HttpResponse
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event


def done(message: str) -> HttpResponse:
    """Closes the dialog, shows `message` for a moment, and refreshes the page."""
    return trigger_client_event(HttpResponse(status=204), "done", {"message": message, "tone": "good"})


def refused(message: str) -> HttpResponse:
    """Works like `done`, but the message stays until it is dismissed."""
    return trigger_client_event(HttpResponse(status=204), "done", {"message": message, "tone": "bad"})


def go_to(url: str) -> HttpResponse:
    return HttpResponseClientRedirect(url)


def done_with(dialog: HttpResponse) -> HttpResponse:
    """Shows a receipt in the dialog, and refreshes the page behind it."""
    return trigger_client_event(dialog, "done", {"tone": "good"})
