"""The feed, its deliveries, and jobs' mail settings."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BeforeValidator, Field

from console.accounts.access import principal_of
from console.schemas import Page
from notifications import acknowledging, job_settings
from notifications.outbox.retrying import discard_refused, try_again
from notifications.queries import feed
from notifications.queries.settings import job_mail
from notifications.records import DeliveryRecord, NotificationRecord
from orchestration.language import Mail
from orchestration.queries import paging

from .access import OPERATOR
from .inputs import NAME_OR_GLOB, Body, Id, Paging, any_of

router = Router(tags=["Notifications"])
Event = Annotated[
    Literal["error", "warning", "success", "recovered", "approval"], BeforeValidator(lambda word: str(word).lower())
]


class NotificationQuery(Paging):
    order: Id | None = None
    workflow: list[str] = any_of(NAME_OR_GLOB)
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
class AcknowledgedAll:
    count: int


@dataclass
class Discarded:
    discarded: int


@dataclass
class JobMailRecord:
    workflow: str
    job: str
    mail: dict[str, Any] | None
    exempt: bool
    sentence: str


@router.get("/notifications", response=Page[NotificationRecord])
def list_notifications(request: HttpRequest, query: Query[NotificationQuery]) -> paging.Page[NotificationRecord]:
    """Newest first, with every repeat."""
    return feed.list_records(principal_of(request), query.page_request(), query.order, query.workflow, query.type or "")


@router.get("/notifications/{int:id}", response=NotificationRecord)
def get_notification(request: HttpRequest, id: int) -> NotificationRecord:
    return feed.get_record(principal_of(request), id)


@router.post("/notifications/{int:id}/acknowledge", auth=OPERATOR, response=NotificationRecord)
def acknowledge_notification(request: HttpRequest, id: int, body: Commented = NO_COMMENT) -> NotificationRecord:
    """An earlier acknowledgement stands."""
    acknowledging.acknowledge([id], principal_of(request), body.comment)
    return feed.get_record(principal_of(request), id)


@router.post("/notifications/acknowledge", auth=OPERATOR, response=Acknowledged)
def acknowledge_notifications(request: HttpRequest, body: Several) -> Acknowledged:
    """Gives those that had no acknowledgement yet."""
    return Acknowledged(acknowledging.acknowledge(body.ids, principal_of(request), body.comment))


@router.post("/notifications/acknowledge-all", auth=OPERATOR, response=AcknowledgedAll)
def acknowledge_all_notifications(request: HttpRequest, body: Commented = NO_COMMENT) -> AcknowledgedAll:
    """Gives the number of those that had no acknowledgement yet."""
    return AcknowledgedAll(acknowledging.acknowledge_series(feed.SeriesFilter(), principal_of(request), body.comment))


@router.post("/deliveries/{int:id}/retry", auth=OPERATOR, response=DeliveryRecord)
def retry_delivery(request: HttpRequest, id: int) -> DeliveryRecord:
    """It is due at once, as is every other message that has failed at the same destination."""
    return DeliveryRecord.of(try_again(id, principal_of(request)))


@router.post("/deliveries/{int:id}/discard", auth=OPERATOR, response=Discarded)
def discard_delivery(request: HttpRequest, id: int) -> Discarded:
    """Gives up a refused message, and all that the same destination refused before it."""
    return Discarded(discard_refused(id, principal_of(request)))


@router.get("/job-mail", response=JobMailRecord)
def get_job_mail(request: HttpRequest, workflow: str, job: str) -> JobMailRecord:
    """`mail` is null where the general settings count."""
    return _job_mail_record(request, workflow, job)


@router.post("/job-mail", auth=OPERATOR, response=JobMailRecord)
def set_job_mail(request: HttpRequest, body: JobMailChange) -> JobMailRecord:
    """What is left out stays as it is."""
    changes = {name: getattr(body, name) for name in body.model_fields_set & {"mail", "exempt"}}
    job_settings.change(body.workflow, body.job, changes, principal_of(request))
    return _job_mail_record(request, body.workflow, body.job)


def _job_mail_record(request: HttpRequest, workflow: str, job: str) -> JobMailRecord:
    current = job_mail(principal_of(request), workflow, job)
    mail = dict(current.own) | {"on": sorted(current.own.on)} if current.own else None
    return JobMailRecord(workflow, job, mail, current.exempt or current.silenced, current.sentence)
