"""The Holds page, and the dialog that makes a hold."""

import glob
from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from console.accounts.access import principal_of, requires
from orchestration.db import time
from orchestration.operations import holds
from orchestration.operations.holds import LONGEST_GLOB, HoldRequest
from orchestration.principal import Principal, Right
from orchestration.queries.holds import last_ended_holds, list_holds, orders_under_way
from orchestration.queries.paging import PageRequest
from orchestration.refusals import Refusal

from . import params
from .forms import DialogForm
from .orders.submit import StartTimeField
from .replies import done
from .times import zone_of

MOST_HOLDS, MOST_ENDED, MOST_NAMES = 200, 20, 12
USUAL_LENGTH = timedelta(hours=1)


def listing(request: HttpRequest) -> HttpResponse:
    who = principal_of(request)
    page = list_holds(who, PageRequest(MOST_HOLDS))
    context = {"loads": page.items, "cut": page.next is not None, "ended": last_ended_holds(who, MOST_ENDED)}
    return render(request, "holds/list.html", context)


def _time_field(label: str) -> StartTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")
    return StartTimeField(required=False, label=label, widget=widget)


class HoldForm(DialogForm):
    on = forms.ChoiceField(label="Hold", choices=[("workflow", "Workflows"), ("resource", "Resources")])
    glob = forms.CharField(
        label="Name or glob",
        max_length=LONGEST_GLOB,
        widget=forms.TextInput({"placeholder": "erp/*", "spellcheck": "false", "autofocus": True}),
    )
    starts_at = _time_field("From")
    ends_at = _time_field("Until")

    def __init__(self, request: HttpRequest) -> None:
        on = "resource" if "resource" in request.GET else "workflow"
        ends_at = (time.now() + USUAL_LENGTH).replace(second=0, microsecond=0)
        super().__init__(request, on=on, glob=glob.escape(params.text(request, on)), ends_at=ends_at)
        self.fields["starts_at"].help_text = f"In {zone_of(request)}. Empty means now."
        self.fields["ends_at"].help_text = "Empty means until someone ends it."
        self.fields["reason"].widget.attrs |= {"autofocus": False, "placeholder": "Optional; the banner shows it"}

    def as_request(self) -> HoldRequest:
        given = self.cleaned_data if self.is_bound else self.initial
        workflow, resource = (given["glob"], "") if given["on"] == "workflow" else ("", given["glob"])
        return HoldRequest(workflow, resource, given.get("starts_at"), given["ends_at"], given.get("reason", ""))


@requires(Right.OPERATE)
def make(request: HttpRequest) -> HttpResponse:
    who = principal_of(request)
    with timezone.override(zone_of(request)):  # The times are shown and typed in the viewer's zone.
        form, previewing = HoldForm(request), "preview" in request.POST
        if form.is_valid() and not previewing:
            with form.showing_refusals():
                made = holds.hold(form.as_request(), who)
                return done(f"Hold {made.id} is {made.state}.")
        can_preview = form.is_valid() if form.is_bound else form.initial["glob"]
        context = {"form": form} | (_preview(form.as_request(), who) if can_preview else {})
        return render(request, "holds/preview.html" if previewing else "holds/make.html", context)


def _preview(wanted: HoldRequest, who: Principal) -> dict[str, Any]:
    try:
        names = holds.check(wanted, who)
    except Refusal as refusal:
        return {"refusal": refusal}
    begins_now = not wanted.starts_at or wanted.starts_at <= time.now()
    return {
        "wanted": wanted,
        "begins_now": begins_now,
        "count": len(names),
        "names": names[:MOST_NAMES],
        "under_way": orders_under_way(who, names) if wanted.workflow and begins_now else 0,
    }
