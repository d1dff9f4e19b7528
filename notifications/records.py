"""A notification for programs: what channels get, and what the API and the commands give."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from . import feed, wording
from .models import Delivery, Notification


@dataclass
class Record:
    id: int
    at: datetime
    type: str
    final: bool
    order: int | None
    workflow: str | None
    job: str | None
    run: int | None
    phase: str | None
    return_code: int | None
    signature: str | None
    title: str
    text: str
    link: str
    acknowledged_by: str | None
    acknowledged_at: datetime | None
    comment: str | None

    @classmethod
    def of(cls, notification: Notification) -> Self:
        seen = notification.acknowledgement
        return cls(
            id=notification.id,
            at=notification.at,
            type=notification.type,
            final=notification.final,
            order=notification.order,
            workflow=notification.workflow or None,
            job=notification.job or None,
            run=notification.run,
            phase=notification.phase or None,
            return_code=notification.return_code,
            signature=notification.signature or None,
            title=wording.headline(notification),
            text=notification.text,
            link=wording.link_to(notification),
            acknowledged_by=seen.acknowledged_by if seen else None,
            acknowledged_at=seen.acknowledged_at if seen else None,
            comment=seen.comment if seen else None,
        )


@dataclass
class DeliveryRecord:
    id: int
    destination: str
    recipients: list[str]
    state: str
    attempts: int
    error: str | None
    due_at: datetime | None
    sent_at: datetime | None

    @classmethod
    def of(cls, delivery: Delivery) -> Self:
        return cls(
            id=delivery.id,
            destination=delivery.destination.label,
            recipients=delivery.addresses,
            state=delivery.state,
            attempts=delivery.attempts,
            error=delivery.error or None,
            due_at=delivery.due_at,
            sent_at=delivery.sent_at,
        )


@dataclass
class NotificationRecord(Record):
    deliveries: list[DeliveryRecord] = field(default_factory=list)


def with_deliveries(notifications: Sequence[Notification]) -> list[NotificationRecord]:
    records, deliveries = list(map(NotificationRecord.of, notifications)), feed.deliveries(notifications)
    for record in records:
        record.deliveries = list(map(DeliveryRecord.of, deliveries[record.id]))
    return records
