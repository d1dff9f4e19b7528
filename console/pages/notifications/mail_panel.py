"""What a job's panel and the general one share: the form, its test button and its answer."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest

from console.accounts.access import principal_of
from console.pages.forms import showing_refusals
from notifications.failures import DeliveryError
from notifications.keys import key_of
from orchestration.language import Mail
from orchestration.principal import Principal

from .forms import MailForm

Context = dict[str, Any]


def shown(place: str, mail: Mail | None, version: str) -> Context:
    mail = mail or Mail()
    return _with_form(place, initial=dict(mail) | {"on": sorted(mail.on), "version": version})


def is_up_to_date(request: HttpRequest, version: str) -> bool:
    """A panel that nobody has typed in keeps asking whether what it shows has changed."""
    return request.method == "GET" and request.GET.get("version") == version


def submitted(request: HttpRequest, place: str, save: Callable[[Mail, str], object]) -> Context | None:
    """Saves the form and returns None, or returns it as typed: with its faults, or with the answer to a test."""
    context = _with_form(place, data=request.POST)
    form: MailForm = context["form"]
    if not form.is_valid():
        return context
    if request.POST.get("do") == "test":
        return context | _test(form.mail(), place, principal_of(request))
    with showing_refusals(form):
        save(form.mail(), form.cleaned_data["version"])
        return None
    return context


def _with_form(place: str, **arguments: Any) -> Context:
    panel = f"mail-{key_of(place)[:8]}"  # A page may hold many panels, and each needs its own ids.
    return {"panel": panel, "form": MailForm(auto_id=f"{panel}-%s", **arguments)}


def _test(mail: Mail, place: str, who: Principal) -> Context:
    from notifications.mail.messages import send_test  # It is slow to import.

    try:
        return {"answer": f"The mail server took the test: {send_test(mail, place, who)}", "tone": "good"}
    except DeliveryError as failure:
        return {"answer": str(failure), "tone": "bad"}
