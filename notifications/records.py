"""The plain objects that channels are sent, and that the API and the commands return."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self
from uuid import uuid4

from . import wording
from .models import Delivery, Notification

# This finds the first character of @everyone, @name, <@123> and <!channel>, but not the @ of an ordinary address.
_MENTION = re.compile(r"(?<![^\W_])@(?=\S)|@(?=everyone|here|&?\d{5})|<(?=!)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"


@dataclass
class Record:
    id: int
    at: datetime
    type: str
    final: bool
    restart_rule: str | None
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
        acknowledged = notification.acknowledgement
        return cls(
            id=notification.id,
            at=notification.at,
            type=notification.type,
            final=notification.final,
            restart_rule=notification.restart_rule,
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
            acknowledged_by=acknowledged.acknowledged_by if acknowledged else None,
            acknowledged_at=acknowledged.acknowledged_at if acknowledged else None,
            comment=acknowledged.comment if acknowledged else None,
        )

    @property
    def idempotency_key(self) -> str:
        """It is the same in every attempt, so a receiver can drop repeats. Each test gets a new one."""
        return str(self.id or uuid4())

    def without_mentions(self) -> Self:
        """Returns a copy that looks the same in a chat, but in which a job's output pings nobody."""
        title, text = (_MENTION.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", each) for each in (self.title, self.text))
        return replace(self, title=title, text=text)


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
