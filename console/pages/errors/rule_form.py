"""“Make a rule”: a form that writes a rule's YAML, so that the language checks it like any file."""

import glob
from typing import Any

import yaml
from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of, requires
from orchestration import language
from orchestration.engine.states import Phase
from orchestration.operations import definitions
from orchestration.principal import Principal, Right
from orchestration.queries.errors import find_cause
from orchestration.queries.notes import notes_of_cause
from orchestration.queries.rules import preview_matches, rule_exists

from .. import params
from ..forms import showing_refusals
from ..notes import MOST_IN_A_DIALOG
from ..replies import go_to

MATCH = ("workflow", "job", "phase", "return_code", "text", "stack", "signature")
SETTINGS = ("team", "probe", "workstation", "every", "limit", "rate", "hold_after")
MOST_COUNTED, EXAMPLES = 10_000, 3


def _field(label: str, help_text: str = "", placeholder: str = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": placeholder, "spellcheck": "false"})
    return forms.CharField(label=label, help_text=help_text, required=False, max_length=2000, widget=widget)


class RuleForm(forms.Form):
    restart_rule = forms.CharField(label="Name", max_length=100)
    workflow = _field("Workflow", placeholder="Any; * and ? work")
    job = _field("Job", placeholder="Any; * and ? work")
    phase = forms.ChoiceField(
        required=False, choices=[("", "Any but machine"), *((each.value, each.value) for each in Phase)]
    )
    return_code = _field("Return code", placeholder="Any")
    text = _field("Text contains")
    stack = _field("Stack contains")
    signature = _field("Signature", placeholder="Any cause")
    probe = _field("Probe", "A command that must exit 0 before anything is restarted.", "nc -z erp.example.com 443")
    workstation = _field("Probe runs on", placeholder="default")
    every = _field("Look every", placeholder="30s")
    limit = _field("Restarts of one order", placeholder="10")
    rate = _field("Restarts a second", placeholder="No limit")
    hold_after = _field(
        "Circuit breaker: hold after so many errors",
        "From then on, further runs of the jobs that failed wait instead of failing, until a trial succeeds.",
        "No breaker; 3 suits an outage",
    )

    probe.widget.attrs["autofocus"] = True

    source: str
    document: language.Document

    def __init__(self, who: Principal, data: Any) -> None:
        super().__init__(data, auto_id="dialog-%s")
        self.who, teams = who, [team.name for team in who.teams_with(Right.AUTHOR)]
        if len(teams) > 1:
            self.fields["team"] = forms.ChoiceField(
                required=False,
                choices=[(name, name) for name in teams],
                help_text="It restarts only this team's orders.",
            )

    def clean(self) -> None:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        if not (name := given.get("restart_rule")):
            return
        match = {key: given[key] for key in MATCH if key in given}
        rule = {"restart_rule": name, "match": match} | {key: given[key] for key in SETTINGS if key in given}
        self.source = yaml.safe_dump(rule, sort_keys=False, allow_unicode=True, width=float("inf"))
        try:
            (self.document,) = language.read(self.source)
        except language.Faults as faults:
            self.show_faults(faults)
        if rule_exists(self.who, name):
            self.add_error("restart_rule", "There is already a rule with this name.")

    def show_faults(self, faults: language.Faults) -> None:
        keys = dict(enumerate((line.strip().partition(":")[0] for line in self.source.splitlines()), 1))
        for fault in faults.faults:
            key = keys.get(fault.line or 0)
            self.add_error(key if key in self.fields else None, fault.message)


@requires(Right.AUTHOR)
def make(request: HttpRequest) -> HttpResponse:
    who = principal_of(request)
    form = RuleForm(who, request.POST or _suggestion(who, params.text(request, "signature")) or None)
    previewing = "preview" in request.POST
    if form.is_valid() and request.method == "POST" and not previewing:
        with showing_refusals(form):
            # Version 0 means that the rule must be new, also if another admin has just taken the name.
            as_new = {("restart_rule", form.document.name): 0}
            try:
                definitions.apply([form.document], who, base_versions=as_new, from_console=True)
            except language.Faults as faults:  # The rule goes beyond what its team allows.
                form.show_faults(faults)
            else:
                return go_to("/errors/rules/")
    template = "errors/matches.html" if previewing else "errors/rule_form.html"
    notes = [] if previewing else notes_of_cause(who, params.text(request, "signature"), MOST_IN_A_DIALOG)
    return render(request, template, {"form": form, "notes": notes} | _matches(form))


def _suggestion(who: Principal, signature: str) -> dict[str, Any]:
    if not (cause := find_cause(who, signature)):
        return {}
    entry = cause.newest
    stem = "-".join(filter(None, [entry.workflow.name.rpartition("/")[2], entry.job]))[:80]
    return {
        "restart_rule": f"{stem}-{signature[:4]}",
        "workflow": glob.escape(entry.workflow.name),
        "job": glob.escape(entry.job),
        "phase": entry.phase,
        "return_code": entry.return_code,
        "signature": signature,
    }


def _matches(form: RuleForm) -> dict[str, Any]:
    rule = form.document.definition if hasattr(form, "document") else None
    if not isinstance(rule, language.RestartRule):
        return {}
    count, examples = preview_matches(form.who, rule, MOST_COUNTED, EXAMPLES)
    return {"rule": rule, "count": count, "cut": count == MOST_COUNTED, "examples": examples}
