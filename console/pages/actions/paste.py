"""The dialog that restarts a pasted list of order ids."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of, requires
from orchestration.operations import errors
from orchestration.operations.actions import Target, find_action, least_for
from orchestration.queries.errors import newest_entry_id

from ..forms import DialogForm
from .receipts import show_receipt

RESTART = find_action(Target.FAILED_ORDER, "restart")


class PasteForm(DialogForm):
    ids = forms.CharField(
        label="Order ids",
        help_text="Part them by line breaks, commas or spaces. Whatever is not on the error list is ignored.",
        widget=forms.Textarea({"rows": 8, "autofocus": True}),
    )
    # This is the newest entry of the error list when the dialog opened. Later failures are left alone.
    until_entry = forms.IntegerField(widget=forms.HiddenInput, min_value=0, max_value=errors.ANY_ENTRY)
    field_order = ["ids"]


@requires(least_for(RESTART))
def dialog(request: HttpRequest) -> HttpResponse:
    form = PasteForm(request, until_entry=newest_entry_id(principal_of(request)))
    form.ask_for_a_required_reason(request)
    if form.is_valid():
        given = form.cleaned_data
        with form.showing_refusals():
            result = errors.restart_lines(given["ids"], principal_of(request), given["reason"], given["until_entry"])
            ignored = [("Not on the error list, or failed again since you looked.", result.ignored)]
            return show_receipt(request, RESTART, result.restarted, ignored)
    return render(request, "errors/paste.html", {"form": form})
