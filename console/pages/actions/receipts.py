"""Telling the operator what an action did."""

from collections import defaultdict
from collections.abc import Iterable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.defaultfilters import pluralize

from console.accounts.access import principal_of
from orchestration.operations.actions import Action
from orchestration.operations.receipts import Receipt
from orchestration.queries.orders import last_action
from orchestration.queries.subjects import Subject

from ..replies import done, done_with, refused
from ..times import clock, zone_of

MOST_NAMED = 12


def answer(request: HttpRequest, action: Action, receipt: Receipt, subject: Subject | None) -> HttpResponse:
    """Answers with a toast if the dialog showed a single subject, and otherwise with a receipt."""
    if subject and receipt.changed:
        return done(f"{action.done.format(subject.name)}.")
    if subject:
        return nothing_changed(request, str(receipt.skipped[subject.key]), subject.order_id)
    skipped = defaultdict(list)
    for number, refusal in sorted(receipt.skipped.items()):
        # Without the order's number, equal refusals fall into one group.
        skipped[str(refusal).removeprefix(f"Order {number}: ").replace(f"order {number}", "such order")].append(number)
    return show_receipt(request, action, receipt.changed, skipped.items())


def show_receipt(
    request: HttpRequest, action: Action, changed: list[int], skipped: Iterable[tuple[str, list[int] | list[str]]]
) -> HttpResponse:
    causes = [(cause, len(which), which[:MOST_NAMED]) for cause, which in skipped if which]
    context = {
        "title": action.done.format(f"{len(changed):,} order{pluralize(len(changed))}"),
        "count": len(changed),
        "changed": changed[:MOST_NAMED],
        "causes": causes,
        "skipped": sum(count for _, count, _ in causes),
    }
    return done_with(render(request, "actions/receipt.html", context))


def nothing_changed(request: HttpRequest, refusal: str, order_id: int | None) -> HttpResponse:
    """Adds what was last done to the order, because that is usually the reason."""
    line = last_action(principal_of(request), order_id) if order_id else None
    last = f" At {clock(line.at, zone_of(request), seconds=True)}, {line.actor}: {line.message[:300]}" if line else ""
    return refused(f"Nothing was changed. {refusal}{last}")
