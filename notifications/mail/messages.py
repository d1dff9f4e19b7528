"""Writes a mail, in text and in HTML. A job's output goes only into the body, and there only as text."""

import logging
from email.charset import QP, Charset
from email.header import Header
from email.message import Message
from email.mime.multipart import MIMEMultipart
from email.mime.nonmultipart import MIMENonMultipart
from email.utils import formatdate, make_msgid
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.template import Context, Engine

from notifications import digests, wording
from notifications.failures import DeliveryError, one_line
from notifications.models import Delivery, Notification
from notifications.settings import policy
from orchestration.language import Mail
from orchestration.language.runbooks import split_at_links
from orchestration.models import Run
from orchestration.operations.isolation import OUTAGE
from orchestration.principal import SYSTEM, Principal, Right
from orchestration.queries import logs
from orchestration.queries.definitions import find_workflow
from orchestration.queries.plan import Cost
from orchestration.queries.plan.costs import cost_for_message
from orchestration.queries.runbooks import runbook_of

from . import server
from .recipients import recipients_of

log = logging.getLogger(__name__)
MOST_ORDERS_RANKED = 5000
LOG_LINES, LINE_LENGTH, MOST_CAUSES = 20, 300, 20
UTF_8 = Charset("utf-8")
UTF_8.body_encoding = QP


def compose(mail: Delivery) -> Message:
    summary = digests.summarize(mail, MOST_CAUSES)
    template, context = ("one", _about_one(summary.last)) if summary.count == 1 else ("digest", _about_many(summary))
    context["cost"] = _cost_of(mail, summary.last)
    context["runbook"] = _runbook_for(summary.last)
    # The id is the same in every attempt, so that a mailbox can drop the repeat that a crash may cause.
    message_id = f"<{mail.id}.{mail.planned_at.timestamp():.0f}.{mail.topic}@{_domain()}>"
    return _build(template, context, mail.recipients or {}, message_id)


def send_test(mail: Mail, place: str, principal: Principal) -> str:
    """Returns the server's reply, or raises `DeliveryError`."""
    principal.require_somewhere(Right.OPERATE)
    if not mail.to:
        raise DeliveryError("There is nobody to send a test to, because To is empty.")
    context = {
        "headline": f"A test of the mail for {place}",
        "kind": "test",
        "summary": f"{principal.name} sent this test. Nothing has failed.",
        "link": wording.link("/"),
    }
    message = _build("one", context, recipients_of(mail), make_msgid(domain=_domain()))
    return server.send(message, Delivery(recipients=recipients_of(mail)).addresses)


def _cost_of(mail: Delivery, last: Notification) -> Cost | None:
    """A team can choose a workflow's recipients, so only the general ones are told of other teams' deadlines."""
    if not last.is_failure:
        return None
    general = policy.current().general.mail
    is_general = general is not None and recipients_of(general) == mail.recipients
    orders = mail.gathered.order_by("id").values_list("order", flat=True)[:MOST_ORDERS_RANKED]
    try:
        return cost_for_message(filter(None, orders), within_teams=not is_general)
    except OUTAGE:
        raise
    except Exception:
        log.exception("The forecast failed, so the mail does not say by when to resume")
        return None


def _runbook_for(notification: Notification) -> list[tuple[str, bool]]:
    """Returns the pieces of the job's runbook, each with whether it is a link. Good news needs none."""
    is_trouble = notification.job and notification.type in ("error", "warning")
    workflow = find_workflow(SYSTEM, notification.workflow) if is_trouble else None
    return split_at_links(runbook_of(workflow, notification.job)) if workflow else []


def _about_one(notification: Notification) -> dict[str, Any]:
    run = Run.objects.filter(id=notification.run).only("what", "workstation").first() if notification.run else None
    headline = wording.headline(notification)
    facts = {
        "Order": notification.order,
        "Result": run and run.what,
        "Workstation": run and run.workstation,
        "Failures in a row": notification.failures > 1 and notification.type != "success" and notification.failures,
    }
    # Without a workflow, the headline is the beginning of the text.
    text = notification.text if notification.workflow else notification.text[len(headline) :]
    lines = logs.RunLog(SYSTEM, run.id).lines_before(LOG_LINES) if run else []
    return {
        "subject": headline + (f" in order {notification.order}" if notification.order else ""),
        "headline": headline,
        "kind": notification.type,
        "summary": wording.what_follows(notification),
        "text": wording.without_colours(text),
        "facts": [(name, value) for name, value in facts.items() if value],
        "at": notification.at,
        "order": notification.order,
        "link": wording.link_to(notification),
        "log": [wording.without_colours(line.text)[:LINE_LENGTH] for line in lines],
    }


def _about_many(summary: digests.Summary) -> dict[str, Any]:
    return {
        "headline": summary.headline,
        "kind": summary.first.type,
        "summary": wording.what_follows(summary.first, "each order"),
        "first": summary.first,
        "last": summary.last,
        "causes": summary.causes,
        "others": summary.others,
        "link": wording.link("/notifications/"),
    }


def _build(template: str, context: dict[str, Any], recipients: digests.Recipients, message_id: str) -> Message:
    """Uses the older MIME classes on purpose.

    When Python 3.11's `EmailMessage` folds a long header, it drops the quotes around a name and the spaces between
    encoded words.
    """
    context = {"subject": context["headline"]} | context
    message = MIMEMultipart("alternative")
    # Text that looks like an encoded word would be decoded by the reader, line breaks and all.
    subject = one_line(context["subject"]).replace("=?", "= ?")
    message["Subject"] = Header(subject, header_name="Subject").encode()
    message["To"] = ", ".join(recipients["to"])
    if recipients["cc"]:
        message["Cc"] = ", ".join(recipients["cc"])
    message["Date"], message["Message-ID"], message["Auto-Submitted"] = formatdate(), message_id, "auto-generated"
    for subtype, suffix in (("plain", "txt"), ("html", "html")):
        body = _templates().get_template(f"{template}.{suffix}").render(Context(context, autoescape=subtype == "html"))
        part = MIMENonMultipart("text", subtype)
        part.set_payload(body, UTF_8)
        message.attach(part)
    return message


@cache
def _templates() -> Engine:
    """Mail has a template engine of its own, so that a worker loads nothing of the console."""
    libraries = {"humanize": "django.contrib.humanize.templatetags.humanize"}
    return Engine(dirs=[settings.ASSETS / "templates/notifications/mail"], libraries=libraries)


def _domain() -> str:
    return urlsplit(settings.BASE_URL).hostname or "localhost"
