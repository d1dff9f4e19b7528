"""What the dialogs' forms share."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from typing import Any

from django import forms
from django.http import HttpRequest

from console.accounts.access import principal_of
from orchestration.operations.audit import needs_a_reason
from orchestration.operations.submit import LONGEST_REASON
from orchestration.refusals import ChangedMeanwhile, Refusal

LONGEST_SHOWN = 100_000


class DialogForm(forms.Form):
    reason = forms.CharField(
        required=False,
        max_length=LONGEST_REASON,
        widget=forms.TextInput({"placeholder": "Optional; it goes into the history", "autofocus": True}),
    )

    def __init__(self, request: HttpRequest, **initial: Any) -> None:
        # The prefix keeps ids apart from those of the page behind the dialog.
        super().__init__(request.POST if request.method == "POST" else None, initial=initial, auto_id="dialog-%s")

    def ask_for_a_required_reason(self, request: HttpRequest) -> None:
        """Call it in the dialog of an action on orders."""
        if needs_a_reason(principal_of(request)) and "reason" in self.fields:
            self.fields["reason"].required = True
            self.fields["reason"].widget.attrs["placeholder"] = "Required; it goes into the history"

    def showing_refusals(self) -> AbstractContextManager[None]:
        return showing_refusals(self)


@contextmanager
def showing_refusals(form: forms.BaseForm) -> Iterator[None]:
    """Turns a refusal into an error on the form, so that what the user typed is kept.

    A form that edits something has a hidden field `version`. Once the user has been told of another's change, it
    holds the new version, so that sending the form again is accepted.
    """
    try:
        yield
    except Refusal as refusal:
        form.add_error(None, str(refusal))
        if isinstance(refusal, ChangedMeanwhile):
            _set_sent_value(form, "version", str(refusal.version))


def _set_sent_value(form: forms.BaseForm, name: str, value: str) -> None:
    form.data = copy(form.data)  # A request's own data cannot be changed.
    form.data[name] = value  # type: ignore[index]


class VariableField(forms.CharField):
    def __init__(self, name: str, value: str, required: bool) -> None:
        rows = min(value.count("\n") + len(value) // 60 + 1, 6)
        super().__init__(
            label=name,
            initial=value,
            strip=False,
            required=required,
            error_messages={"required": "This workflow needs a value here."},
            widget=forms.Textarea({"rows": rows, "spellcheck": "false", "class": "grows"}),
        )

    def to_python(self, value: Any) -> str:
        """Enter at either end of the field leaves a line break that nobody sees, so it is no part of the value."""
        typed, shown = plain_newlines(super().to_python(value) or ""), plain_newlines(self.initial)
        typed = typed if shown.startswith("\n") else typed.lstrip("\n")
        typed = typed if shown.endswith("\n") else typed.rstrip("\n")
        return "" if self.required and typed.isspace() else typed


class VariablesForm(DialogForm):
    """A field for each variable. What is left as it was is not sent on, so it keeps its exact text."""

    def add_variables(self, values: Mapping[str, str], required: Collection[str] = ()) -> None:
        self.values = {name: value for name, value in values.items() if len(value) <= LONGEST_SHOWN}
        for name, value in self.values.items():
            self.fields[f"variable-{name}"] = VariableField(name, value, name in required)
            if self.is_bound and f"variable-{name}" not in self.data:  # It was declared after the dialog opened.
                _set_sent_value(self, f"variable-{name}", value)

    @property
    def variable_fields(self) -> list[forms.BoundField]:
        return [self[f"variable-{name}"] for name in self.values]

    def changed_variables(self) -> dict[str, str]:
        typed = {name: self.cleaned_data[f"variable-{name}"] for name in self.values}
        return {name: value for name, value in typed.items() if value != plain_newlines(self.values[name])}


def plain_newlines(text: str) -> str:
    """Browsers may send each line break as CRLF."""
    return text.replace("\r\n", "\n")
