"""What a mail says, in text and in HTML. A job's output goes into the body only, and there as text."""

from collections import Counter
from dataclasses import dataclass
from email import policy
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import Count, Max
from django.template import Context, Engine
from rich.text import Text

from notifications import wording
from notifications.failures import Undelivered, one_line
from notifications.models import Delivery, Notification
from orchestration.language import Mail
from orchestration.models import Run
from orchestration.queries import logs

from . import digests, server

LOG_LINES, LINE_LENGTH, MOST_CAUSES = 20, 300, 20
NOUNS = {"error": "errors", "warning": "warnings", "recovered": "recoveries", "success": "successes"}


@dataclass(frozen=True)
class Cause:
    count: int
    text: str
    latest: Notification
    order_link: str
    all_link: str


def letter_for(mail: Delivery) -> EmailMessage:
    groups = list(mail.carried.values_list("series__cause").annotate(count=Count("id"), latest=Max("id")))
    if sum(count for _, count, _ in groups) == 1:
        name, context = "one", _about_one(mail.carried.get())
    else:
        name, context = "digest", _about_many(mail, Counter({latest: count for _, count, latest in groups}))
    # The same each time it is sent, so that a mailbox can drop the repeat that a crash may cause.
    identity = f"<{mail.id}.{mail.planned_at.timestamp():.0f}.{mail.topic}@{_domain()}>"
    return _letter(name, context, mail.recipients or {}, identity)


def send_test(mail: Mail, place: str, actor: str) -> str:
    """Returns the server's answer, or raises `Undelivered`."""
    if not mail.to:
        raise Undelivered("There is nobody to send a test to, because To is empty.")
    headline = f"A test of the mail for {place}"
    text = f"{actor} sent this test. Nothing has failed."
    context = {"subject": headline, "headline": headline, "kind": "test", "summary": text, "link": wording.link("/")}
    test = Delivery(recipients=digests.recipients_of(mail))
    return server.send(_letter("one", context, test.recipients or {}, make_msgid(domain=_domain())), test.addresses)


def _about_one(notification: Notification) -> dict[str, Any]:
    run = Run.objects.filter(id=notification.run).only("what", "workstation").first() if notification.run else None
    headline = wording.headline(notification)
    facts = {
        "Order": notification.order,
        "Result": run and run.what,
        "Workstation": run and run.workstation,
        "Failures in a row": notification.failures > 1 and notification.type != "success" and notification.failures,
    }
    return {
        "subject": headline + (f" in order {notification.order}" if notification.order else ""),
        "headline": headline,
        "kind": notification.type,
        "summary": wording.outlook(notification),
        "text": _plain(notification.text) if notification.workflow else notification.text[len(headline) :],
        "facts": [(name, value) for name, value in facts.items() if value],
        "at": notification.at,
        "order": notification.order,
        "link": wording.link_to(notification),
        "log": [_plain(line.text)[:LINE_LENGTH] for line in logs.lines_before(run.id, LOG_LINES)] if run else [],
    }


def _about_many(mail: Delivery, counts: Counter[int]) -> dict[str, Any]:
    """`counts` has an entry for each cause, under the id of its latest notification."""
    largest = dict(counts.most_common(MOST_CAUSES))
    latest = Notification.objects.in_bulk(largest)
    first, last = mail.carried.earliest("id"), mail.carried.latest("id")
    headline = f"{counts.total():,} more {NOUNS[first.type]}{f' in {first.place}' if first.place else ''}"
    return {
        "subject": headline,
        "headline": headline,
        "kind": first.type,
        "summary": wording.outlook(first).replace("The order", "Each order"),
        "first": first,
        "last": last,
        "causes": [_cause(latest[number], count) for number, count in largest.items()],
        "others": counts.total() - sum(largest.values()),
        "link": wording.link("/notifications/"),
    }


def _cause(latest: Notification, count: int) -> Cause:
    everything = wording.link(f"/notifications/series/{latest.series_id}/")
    return Cause(count, _plain(latest.text), latest, wording.link_to(latest), everything)


def _letter(name: str, context: dict[str, Any], recipients: dict[str, list[str]], identity: str) -> EmailMessage:
    letter = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
    # Text that looks like an encoded word would be decoded, line breaks and all.
    letter["Subject"] = one_line(context["subject"]).replace("=?", "= ?")
    letter["To"] = ", ".join(recipients["to"])
    if recipients["cc"]:
        letter["Cc"] = ", ".join(recipients["cc"])
    letter["Date"], letter["Message-ID"], letter["Auto-Submitted"] = formatdate(), identity, "auto-generated"
    letter.set_content(_templates().get_template(f"{name}.txt").render(Context(context, autoescape=False)))
    letter.add_alternative(_templates().get_template(f"{name}.html").render(Context(context)), subtype="html")
    return letter


@cache
def _templates() -> Engine:
    """An engine of its own, so that a worker loads nothing of the console."""
    libraries = {"humanize": "django.contrib.humanize.templatetags.humanize"}
    return Engine(dirs=[settings.ASSETS / "templates/notifications/mail"], libraries=libraries)


def _plain(line: str) -> str:
    """As a terminal would show it, without the colours."""
    return Text.from_ansi(line.rstrip("\r")).plain


def _domain() -> str:
    return urlsplit(settings.BASE_URL).hostname or "localhost"
