"""Posting events."""

from datetime import date, datetime

from django.http import HttpRequest
from ninja import Router, Schema
from pydantic import Field

from console.accounts.access import principal_of
from console.schemas import read_from
from orchestration.models import PostedEvent
from orchestration.operations import events

from .access import OPERATOR
from .inputs import Body

router = Router(tags=["Events"])


class NewEvent(Body):
    name: str
    order_date: date | None = Field(None, description="The date that it is for. The default is today's business day.")


class Posted(Schema):
    name: str
    order_date: date
    posted_at: datetime
    posted_by: str
    order: int | None = read_from("order_id")


@router.post("/events", auth=OPERATOR, response=Posted)
def post_event(request: HttpRequest, body: NewEvent) -> PostedEvent:
    """Meets every wait for this event and date, now or later. Posting it again gives the first posting."""
    return events.post(body.name, body.order_date, principal_of(request))
