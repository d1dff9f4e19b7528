"""The feed, its deliveries, and jobs' mail settings."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from django.db import transaction
from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BeforeValidator, Field

from console.accounts.access import actor
from console.records.notifications import listing
from console.records.paging import Page
from notifications import acknowledging, feed
from notifications.outbox.retrying import try_again
from notifications.records import DeliveryRecord, NotificationRecord, with_deliveries
from notifications.settings import jobs
from orchestration.language import Mail

from .access import OPERATOR
from .inputs import Body, Id, Paging

router = Router(tags=["Notifications"])
Event = Annotated[Literal["error", "warning", "success", "recovered"], BeforeValidator(lambda word: str(word).lower())]


class NotificationQuery(Paging):
    order: Id | None = None
    workflow: str = Field("", description="A name or a glob.")
    type: Event | None = None


class Commented(Body):
    comment: str = ""


NO_COMMENT = Commented()


class Several(Commented):
    ids: list[Id]


class JobMailChange(Body):
    workflow: str
    job: str
    mail: Mail | None = Field(None, description="As in a definition. With null, the general settings count again.")
    exempt: bool | None = Field(None, description="With true, the job raises no notifications at all.")


@dataclass
class Acknowledged:
    acknowledged: list[int]


@dataclass
class JobMailRecord:
    workflow: str
    job: str
    mail: dict[str, Any] | None
    exempt: bool
    sentence: str


@router.get("/notifications", response=Page[NotificationRecord])
def list_notifications(request: HttpRequest, query: Query[NotificationQuery]) -> Page[NotificationRecord]:
    """Newest first, with every repeat."""
    return listing(query.order, query.workflow, query.type or "", query.limit, query.cursor)


@router.get("/notifications/{int:id}", response=NotificationRecord)
def get_notification(request: HttpRequest, id: int) -> NotificationRecord:
    return _record(id)


@router.post("/notifications/{int:id}/acknowledge", auth=OPERATOR, response=NotificationRecord)
def acknowledge_notification(request: HttpRequest, id: int, body: Commented = NO_COMMENT) -> NotificationRecord:
    """An earlier acknowledgement stands."""
    acknowledging.acknowledge([id], actor(request), body.comment)
    return _record(id)


@router.post("/notifications/acknowledge", auth=OPERATOR, response=Acknowledged)
def acknowledge_notifications(request: HttpRequest, body: Several) -> Acknowledged:
    """Gives those that had no acknowledgement yet."""
    return Acknowledged(acknowledging.acknowledge(body.ids, actor(request), body.comment))


@router.post("/deliveries/{int:id}/retry", auth=OPERATOR, response=DeliveryRecord)
def retry_delivery(request: HttpRequest, id: int) -> DeliveryRecord:
    """It is due at once, as are the others that wait for the same destination."""
    return DeliveryRecord.of(try_again(id))


@router.get("/job-mail", response=JobMailRecord)
def get_job_mail(request: HttpRequest, workflow: str, job: str) -> JobMailRecord:
    """`mail` is null where the general settings count."""
    return _job_mail(workflow, job)


@router.post("/job-mail", auth=OPERATOR, response=JobMailRecord)
def set_job_mail(request: HttpRequest, body: JobMailChange) -> JobMailRecord:
    """What is left out stays as it is."""
    with transaction.atomic():
        if "mail" in body.model_fields_set:
            jobs.set_mail(body.workflow, body.job, body.mail, actor(request))
        if body.exempt is not None:
            jobs.set_exempt(body.workflow, body.job, body.exempt, actor(request))
    return _job_mail(body.workflow, body.job)


def _record(number: int) -> NotificationRecord:
    return with_deliveries([feed.notification(number)])[0]


def _job_mail(workflow: str, job: str) -> JobMailRecord:
    current = jobs.mail_of(workflow, job)
    mail = dict(current.own) | {"on": sorted(current.own.on)} if current.own else None
    return JobMailRecord(workflow, job, mail, current.exempt or current.silenced, current.sentence)
