"""A notification for people to read."""

from django.conf import settings

from orchestration.engine.states import Phase

from .models import Notification

VERBS = {"warning": "ended with a warning", "recovered": "recovered", "success": "succeeded"}


def headline(notification: Notification) -> str:
    """One line, with nothing of a job's output in it."""
    if not notification.workflow:
        return notification.text[:120]
    if notification.phase == Phase.MACHINE:  # it was lost, or none is there to start it
        return f"{notification.place} is left without a workstation"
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
