"""Posting an event from outside a workflow."""

from datetime import date

from django.conf import settings

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.language.calendars import always_open
from orchestration.language.conditions import event_name
from orchestration.language.globs import matches
from orchestration.models import PostedEvent
from orchestration.models.calendars import calendar_of
from orchestration.principal import SYSTEM, Principal, Right, Role
from orchestration.queries.workflow_map import waiting_for_event
from orchestration.refusals import Forbidden, Invalid
from orchestration.store import UnitOfWork
from orchestration.store.audit import Entry
from orchestration.store.signals import AwaitedEvent


@transactional
def post(name: str, order_date: date | None, principal: Principal) -> PostedEvent:
    """Posting it again for the same date changes nothing, and returns the first posting."""
    _require_right_to_post(name, principal)
    try:
        event_name(name)
    except ValueError as error:
        raise Invalid(f"This is no name for an event: {error}.") from None
    day = order_date or _business_day_for(name)
    unit = UnitOfWork()
    unit.pending.signals.post(AwaitedEvent(day.isoformat(), name), principal.name)
    if principal.is_a_person:
        unit.pending.audit(principal, Entry("post", "event", name, changes={"order_date": (None, day)}))
    unit.commit()
    return PostedEvent.objects.get(name=name, order_date=day)


def _require_right_to_post(event: str, principal: Principal) -> None:
    """An event reaches every workflow that waits for it, so a team's operators post only those that the team lists."""
    principal.require_somewhere(Right.OPERATE)
    is_listed = any(matches(event, team.events) for team in principal.teams_with(Right.OPERATE))
    if not (is_listed or principal.has_role(Role.OPERATOR)):
        raise Forbidden(f"No team of which {principal.name} is an operator lists the event '{event[:200]}'.")


def _business_day_for(event: str) -> date:
    """At 02:00, a night that began at 22:00 still waits for the event of the day before."""
    calendars = [calendar_of(workflow.graph.workflow) for workflow in waiting_for_event(SYSTEM, event)]
    days = sorted({calendar.business_day(time.now()) for calendar in calendars or [always_open(settings.TIME_ZONE)]})
    if len(days) > 1:
        choices = " or ".join(map(str, days))
        raise Invalid(f"The workflows that wait for {event} are on different business days. Give a date: {choices}.")
    return days[0]
