"""Writes what a chat gets: one notification, or a digest of several."""

from dataclasses import replace

from django.utils.text import Truncator

from . import digests, wording
from .models import Delivery
from .records import Record

# Discord takes 2,000 characters, so a digest lists fewer and shorter causes than a mail does.
MOST_CAUSES, LONGEST_CAUSE = 5, 250


def compose(message: Delivery) -> Record:
    summary = digests.summarize(message, MOST_CAUSES)
    latest = Record.of(summary.last)
    if summary.count == 1:
        return latest
    lines = [f"{cause.count:,} × {Truncator(cause.text).chars(LONGEST_CAUSE)}" for cause in summary.causes]
    if summary.others:
        lines.append(f"{summary.others:,} × other causes")
    return replace(latest, title=summary.headline, text="\n".join(lines), link=wording.link("/notifications/"))
