"""Telling the operator what an action did."""

from collections import defaultdict
from collections.abc import Iterable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from orchestration.models import HistoryLine
from orchestration.operations.orders import Receipt

from ..replies import done, done_with, refused
from ..times import clock, zone_of

MOST_NAMED = 12


def answer(request: HttpRequest, verb: str, receipt: Receipt) -> HttpResponse:
    """A toast for one order, and a receipt for more."""
    if len(receipt.changed) == 1 and not receipt.skipped:
        return done(f"{verb} order {receipt.changed[0]}.")
    if len(receipt.skipped) == 1 and not receipt.changed:
        ((number, refusal),) = receipt.skipped.items()
        return too_late(request, number, str(refusal))
    skipped = defaultdict(list)
    for number, refusal in sorted(receipt.skipped.items()):
        skipped[str(refusal).removeprefix(f"Order {number}: ").replace(f"order {number}", "such order")].append(number)
    return show_receipt(request, verb, receipt.changed, skipped.items())


def show_receipt(
    request: HttpRequest, verb: str, changed: list[int], skipped: Iterable[tuple[str, list[int] | list[str]]]
) -> HttpResponse:
    causes = [(cause, len(which), which[:MOST_NAMED]) for cause, which in skipped if which]
    context = {"verb": verb, "count": len(changed), "changed": changed[:MOST_NAMED], "causes": causes}
    return done_with(render(request, "orders/receipt.html", context | {"skipped": sum(each[1] for each in causes)}))


def too_late(request: HttpRequest, number: int, refusal: str) -> HttpResponse:
    """Adds what was last done to the order, since that is usually why."""
    line = HistoryLine.objects.filter(order_id=number).exclude(actor="").order_by("-id").first()
    last = f" At {clock(line.at, zone_of(request), seconds=True)}, {line.actor}: {line.message[:300]}" if line else ""
    return refused(f"Nothing was changed. {refusal}{last}")
