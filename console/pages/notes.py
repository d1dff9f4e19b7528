"""The dialogs that add a note to an order or to a cause."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of, requires
from orchestration.models import Note
from orchestration.operations import notes
from orchestration.principal import Principal, Right
from orchestration.queries.errors import find_cause
from orchestration.queries.notes import notes_of_cause, notes_of_orders
from orchestration.queries.orders import get_order
from orchestration.refusals import NotFound

from .forms import DialogForm
from .replies import done

MOST_IN_A_DIALOG, MOST_ON_A_PAGE = 6, 20


def notes_for_dialog(who: Principal, order_ids: Sequence[int]) -> list[Note]:
    """Returns the newest. The dialog shows all but the last, which only tells it that there are more."""
    return notes_of_orders(who, order_ids, MOST_IN_A_DIALOG)


class NoteForm(DialogForm):
    reason = None  # type: ignore[assignment]
    text = forms.CharField(
        label="Note",
        max_length=notes.LONGEST_NOTE,
        widget=forms.Textarea({"rows": 3, "autofocus": True, "placeholder": "What the next person should know"}),
    )


@requires(Right.OPERATE)
def on_order(request: HttpRequest, number: int) -> HttpResponse:
    who = principal_of(request)
    context = {"row": get_order(who, number), "notes": notes_of_orders(who, [number], MOST_IN_A_DIALOG)}
    return _dialog(request, f"order {number}", partial(notes.add_to_order, number, who), context)


@requires(Right.OPERATE)
def on_cause(request: HttpRequest, signature: str) -> HttpResponse:
    who = principal_of(request)
    if not (cause := find_cause(who, signature)) and request.method == "GET":
        raise NotFound("No order fails for this cause now.")
    context = {"cause": cause, "notes": notes_of_cause(who, signature, MOST_IN_A_DIALOG)}
    return _dialog(request, "this cause", partial(notes.add_to_cause, signature, who), context)


def _dialog(request: HttpRequest, subject: str, add: Callable[[str], object], context: dict[str, Any]) -> HttpResponse:
    form = NoteForm(request)
    if form.is_valid():
        with form.showing_refusals():
            add(form.cleaned_data["text"])
            return done(f"Added a note to {subject}.")
    return render(request, "notes/dialog.html", context | {"form": form, "subject": subject})
