"""Restarting from the error list: whole causes, ticked entries, or a pasted list of ids."""

from django import forms
from django.db.models import Max, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of, requires
from orchestration.models import ErrorEntry
from orchestration.operations import errors
from orchestration.principal import Role
from orchestration.queries.errors import groups

from .. import params
from ..forms import DialogForm
from ..orders.receipts import answer, show_receipt
from ..replies import refused

GONE = "Nothing was restarted: these failures have left the error list since you looked."


class RestartForm(DialogForm):
    # The newest entry when the dialog opened. Later failures are left alone, so a second press restarts nothing.
    until_entry = forms.IntegerField(widget=forms.HiddenInput, min_value=0, max_value=errors.ANY_ENTRY)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request, until_entry=ErrorEntry.objects.aggregate(last=Max("id"))["last"] or 0)


class PasteForm(RestartForm):
    ids = forms.CharField(
        label="Order ids",
        help_text="One a line. Whatever is not on the error list is ignored.",
        widget=forms.Textarea({"rows": 8, "autofocus": True}),
    )
    field_order = ["ids"]


def _chosen(request: HttpRequest) -> QuerySet[ErrorEntry]:
    if signatures := request.GET.getlist("signature"):
        return ErrorEntry.objects.filter(signature__in=signatures)
    return ErrorEntry.objects.filter(id__in=params.numbers(request.GET.getlist("entry")))


@requires(Role.OPERATOR)
def restart(request: HttpRequest) -> HttpResponse:
    form, entries = RestartForm(request), _chosen(request)
    if form.is_valid():
        until = form.cleaned_data["until_entry"]
        ids = set(entries.filter(id__lte=until).values_list("order_id", flat=True))
        receipt = errors.restart(ids, principal_of(request), form.cleaned_data["reason"], until)
        return answer(request, "Restarted", receipt) if ids else refused(GONE)
    signatures = request.GET.getlist("signature")
    context = {
        "form": form,
        "count": entries.filter(id__lte=form.initial["until_entry"]).count(),
        "group": next(iter(groups(signature=signatures[0])), None) if len(signatures) == 1 else None,
    }
    return render(request, "errors/restart.html", context) if context["count"] else refused(GONE)


@requires(Role.OPERATOR)
def paste(request: HttpRequest) -> HttpResponse:
    form = PasteForm(request)
    if form.is_valid():
        given = form.cleaned_data
        with form.showing_refusals():
            result = errors.restart_lines(given["ids"], principal_of(request), given["reason"], given["until_entry"])
            ignored = [("Not on the error list, or failed again since you looked.", result.ignored)]
            return show_receipt(request, "Restarted", result.restarted, ignored)
    return render(request, "errors/paste.html", {"form": form})
