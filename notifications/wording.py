"""The sentences and links that describe a notification to people."""

from django.conf import settings

from orchestration.engine.states import Phase
from orchestration.hooks import AT_RISK

from .models import Notification

VERBS = {"warning": "ended with a warning", "recovered": "recovered", "success": "succeeded"}


def headline(notification: Notification) -> str:
    """Returns one line that holds nothing of a job's output."""
    if not notification.workflow:
        return notification.text[:120]
    if notification.phase == Phase.MACHINE:  # The run was lost, or no workstation is there to start it.
        return f"{notification.place} is left without a workstation"
    if notification.type == "approval":
        return f"{notification.place} waits for an approval"
    if notification.deadline == AT_RISK:
        return f"{notification.place} is at risk of missing its deadline"
    if notification.deadline:
        return f"{notification.place} has missed its deadline"
    if notification.type == "error":
        return f"{notification.place} {'failed' if notification.phase else 'needs a look'}"
    return f"{notification.place} {VERBS[notification.type] if notification.run else 'has a warning'}"


def what_follows(notification: Notification, subject: str = "the order") -> str:
    """Says what happens next after an error in an order."""
    if notification.type != "error" or not (notification.order and notification.phase):
        return ""
    if notification.restart_rule:
        return f"The rule {notification.restart_rule} is watching, and will try to restart {subject}."
    return "Nothing automatic follows." if notification.final else f"{subject.capitalize()} goes on by itself."


def link(path: str) -> str:
    return f"{settings.BASE_URL}{path}"


def link_to(notification: Notification) -> str:
    return link(f"/orders/{notification.order}/" if notification.order else "/notifications/")


def without_colours(line: str) -> str:
    """Returns the line as a terminal would show it."""
    from rich.text import Text  # It is slow to import, and most processes never write a message.

    return Text.from_ansi(line.rstrip("\r")).plain
