"""The dialog that submits an order."""

from datetime import datetime
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from console.accounts.access import principal_of, requires
from console.start_times import check_has_time_of_day
from orchestration.language.needs import HIGHEST_PRIORITY, LOWEST_PRIORITY
from orchestration.models import Workflow
from orchestration.operations.submit import LONGEST_KEY, Submission
from orchestration.operations.submit import submit as submit_orders
from orchestration.principal import Right
from orchestration.queries.definitions import get_workflow
from orchestration.queries.workflows import workflow_names

from .. import params
from ..forms import VariablesForm
from ..replies import go_to
from ..times import zone_of


class StartTimeField(forms.DateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        try:
            if value:
                check_has_time_of_day(value)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        return super().to_python(value)


class SubmitForm(VariablesForm):
    version = forms.IntegerField(required=False, widget=forms.HiddenInput)
    start_at = StartTimeField(required=False, label="Start at", widget=forms.DateTimeInput({"type": "datetime-local"}))
    order_date = forms.DateField(
        required=False, help_text="The day that it is for.", widget=forms.DateInput({"type": "date"})
    )
    key = forms.CharField(
        required=False, max_length=LONGEST_KEY, help_text="The same key and variables give the same order again."
    )
    priority = forms.IntegerField(required=False, min_value=LOWEST_PRIORITY, max_value=HIGHEST_PRIORITY)

    def __init__(self, request: HttpRequest, workflow: Workflow) -> None:
        super().__init__(request, version=workflow.version_id)
        declared = workflow.graph.workflow.variables
        required = frozenset(name for name, variable in declared.items() if variable.required)
        self.add_variables({name: variable.default for name, variable in declared.items()}, required)
        self.fields["start_at"].help_text = f"In {zone_of(request)}. Empty means now."
        usual = workflow.graph.workflow.priority
        self.fields["priority"].help_text = f"From 0 to 99, and higher goes first. Empty means {usual}."
        self.fields["reason"].widget.attrs["autofocus"] = False


@requires(Right.OPERATE)
def submit(request: HttpRequest) -> HttpResponse:
    names = workflow_names(principal_of(request).narrowed_to(Right.OPERATE))
    if not (name := params.text(request, "workflow")):
        return render(request, "orders/submit.html", {"names": names})
    workflow = get_workflow(principal_of(request), name)
    principal_of(request).require_right(Right.OPERATE, name)
    form = SubmitForm(request, workflow)
    with timezone.override(zone_of(request)):  # The start time is typed in the viewer's zone.
        valid = form.is_valid()
    if valid:
        given = form.cleaned_data
        when = given["start_at"], given["order_date"]
        submission = Submission(
            name,
            form.changed_variables(),
            *when,
            given["key"],
            reason=given["reason"],
            priority=given["priority"],
            shown_version=given["version"],
        )
        with form.showing_refusals():
            return go_to(f"/orders/{submit_orders([submission], principal_of(request))[0]}/")
    return render(request, "orders/submit.html", {"names": names, "workflow": workflow, "form": form})
