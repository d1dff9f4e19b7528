"""A notification for people to read, and for programs."""

from typing import Any

from django.conf import settings

from .models import Notification

VERBS = {"warning": "ended with a warning", "recovered": "recovered", "success": "succeeded"}


def headline(notification: Notification) -> str:
    """One line, with nothing of a job's output in it."""
    if not notification.workflow:
        return notification.text[:120]
    if notification.type == "error":
        return f"{notification.place} {'failed' if notification.phase else 'needs a look'}"
    return f"{notification.place} {VERBS[notification.type] if notification.run else 'has a warning'}"


def outlook(notification: Notification) -> str:
    """What follows an error in an order."""
    if notification.type != "error" or not (notification.order and notification.phase):
        return ""
    return "Nothing automatic follows." if notification.final else "The order goes on by itself."


def link(path: str) -> str:
    return f"{settings.BASE_URL}{path}"


def link_to(notification: Notification) -> str:
    return link(f"/orders/{notification.order}/" if notification.order else "/notifications/")


def as_data(notification: Notification) -> dict[str, Any]:
    """What the API gives and channels get."""
    seen = notification.acknowledgement
    return {
        "id": notification.id,
        "at": notification.at.isoformat(),
        "type": notification.type,
        "final": notification.final,
        "order": notification.order,
        "workflow": notification.workflow or None,
        "job": notification.job or None,
        "run": notification.run,
        "phase": notification.phase or None,
        "return_code": notification.return_code,
        "signature": notification.signature or None,
        "title": headline(notification),
        "text": notification.text,
        "link": link_to(notification),
        "acknowledged_by": seen and seen.acknowledged_by,
        "acknowledged_at": seen and seen.acknowledged_at and seen.acknowledged_at.isoformat(),
        "comment": seen and seen.comment,
    }
