"""What the dialogs' forms share."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from django import forms
from django.http import HttpRequest

from orchestration.operations.submit import LONGEST_REASON
from orchestration.refusals import Refusal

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

    def showing_refusals(self) -> AbstractContextManager[None]:
        return showing_refusals(self)


@contextmanager
def showing_refusals(form: forms.BaseForm) -> Iterator[None]:
    """Turns a refusal into an error on the form, so that what the user typed is kept."""
    try:
        yield
    except Refusal as refusal:
        form.add_error(None, str(refusal))


class VariablesForm(DialogForm):
    """A field for each variable. What is left as it was is not sent on, so it keeps its exact text."""

    def add_variables(self, values: Mapping[str, str], required: frozenset[str] = frozenset()) -> None:
        self.values = {name: value for name, value in values.items() if len(value) <= LONGEST_SHOWN}
        for name, value in self.values.items():
            self.fields[f"variable-{name}"] = forms.CharField(
                label=name,
                initial=value,
                strip=False,
                required=name in required,
                error_messages={"required": "This workflow needs a value here."},
                widget=forms.Textarea(
                    {"rows": min(value.count("\n") + len(value) // 60 + 1, 6), "spellcheck": "false"}
                ),
            )

    @property
    def variable_fields(self) -> list[forms.BoundField]:
        return [self[f"variable-{name}"] for name in self.values]

    def changed_variables(self) -> dict[str, str]:
        sent = [name for name in self.values if f"variable-{name}" in self.data]
        typed = {name: plain_newlines(self.cleaned_data[f"variable-{name}"]) for name in sent}
        return {name: value for name, value in typed.items() if value != plain_newlines(self.values[name])}


def plain_newlines(text: str) -> str:
    """Browsers may send each line break as CRLF."""
    return text.replace("\r\n", "\n")
