"""The list of backfills, one backfill's page, and the dialogs that begin and cancel one."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from console.accounts.access import principal_of, requires
from orchestration.db import time
from orchestration.operations import backfills
from orchestration.operations.backfills import MOST_IN_PARALLEL, BackfillRequest
from orchestration.principal import Principal, Right
from orchestration.queries.backfills import backfill_progress, list_backfills, list_items
from orchestration.queries.workflows import workflow_names
from orchestration.refusals import Invalid, Refusal

from . import params
from .forms import DialogForm
from .replies import done, go_to, refused
from .times import zone_of

MOST_DATES_NAMED, USUAL_DAYS = 10, 7
REDO = {"none": "Missing ones", "failed": "Failed ones too", "all": "All of them"}


def listing(request: HttpRequest) -> HttpResponse:
    page = list_backfills(principal_of(request), params.page_request(request))
    return render(request, "backfills/list.html", {"backfills": page.items, "page": page})


def detail(request: HttpRequest, number: int) -> HttpResponse:
    who = principal_of(request)
    progress = backfill_progress(who, number)
    page = list_items(who, progress.backfill, params.page_request(request))
    return render(request, "backfills/detail.html", {"backfill": progress, "page": page, "redo": REDO[progress.redo]})


class BackfillForm(DialogForm):
    workflow = forms.CharField()
    first = forms.DateField(label="From", widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"))
    last = forms.DateField(label="Until", widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"))
    redo = forms.ChoiceField(label="Which dates", choices=list(REDO.items()))
    parallel = forms.IntegerField(label="Dates at a time", min_value=1, max_value=MOST_IN_PARALLEL)
    downstream = forms.BooleanField(label="Also the workflows that wait for it", required=False)

    def __init__(self, request: HttpRequest) -> None:
        yesterday = time.now().astimezone(zone_of(request)).date() - timedelta(days=1)
        first = next(iter(params.dates(request, "from")), None)
        last = next(iter(params.dates(request, "until")), first)
        days = {"first": first or last or yesterday - timedelta(days=USUAL_DAYS - 1), "last": last or yesterday}
        usual = {"redo": "none", "parallel": 1, "downstream": False, "reason": ""}
        super().__init__(request, workflow=params.text(request, "workflow"), **days, **usual)
        names = [(name, name) for name in workflow_names(principal_of(request))]
        self.fields["workflow"].widget = forms.Select({"autofocus": True}, [("", "Choose one…"), *names])
        self.fields["reason"].widget.attrs["autofocus"] = False

    def as_request(self) -> BackfillRequest:
        return BackfillRequest(**(self.cleaned_data if self.is_bound else self.initial))


@requires(Right.OPERATE)
def begin(request: HttpRequest) -> HttpResponse:
    who, form, previewing = principal_of(request), BackfillForm(request), "preview" in request.POST
    can_preview = form.is_valid() if form.is_bound else form.initial["workflow"]
    if form.is_valid() and not previewing:
        with form.showing_refusals():
            if number := backfills.backfill(form.as_request(), who).id:
                return go_to(f"/backfills/{number}/")
            raise Invalid("No date in this range needs an order.")
    context = {"form": form} | (_preview(form.as_request(), who) if can_preview else {})
    return render(request, "backfills/preview.html" if previewing else "backfills/begin.html", context)


def _preview(wanted: BackfillRequest, who: Principal) -> dict[str, Any]:
    try:
        plan = backfills.preview(wanted, who)
    except Refusal as refusal:
        return {"refusal": refusal}
    return {
        "plan": plan,
        "dates": plan.dates[:MOST_DATES_NAMED],
        "dates_left_out": Counter(each.why for each in plan.left_out if each.order_date).most_common(),
        "workflows_left_out": [each for each in plan.left_out if not each.order_date],
    }


@requires(Right.OPERATE)
def cancel(request: HttpRequest, number: int) -> HttpResponse:
    who, form = principal_of(request), DialogForm(request)
    form.ask_for_a_required_reason(request)
    progress = backfill_progress(who, number)
    if progress.state != "running":
        return refused(f"Nothing was changed. Backfill {number} is {progress.state} already.")
    if form.is_valid():
        with form.showing_refusals():
            backfills.cancel(number, who, form.cleaned_data["reason"])
            return done(f"Cancelled backfill {number}.")
    return render(request, "backfills/cancel.html", {"form": form, "backfill": progress})


urlpatterns = [
    path("backfills/", listing),
    path("backfills/new/", begin),
    path("backfills/<int:number>/", detail),
    path("backfills/<int:number>/cancel/", cancel),
]
