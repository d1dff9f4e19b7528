"""The feed, the outbox and the settings that decide what goes where."""

from .feed import Notification, Series, Streak
from .outbox import Delivery, Destination, DigestItem
from .settings import ChannelCredential, JobSettings, Revision

__all__ = [
    "ChannelCredential",
    "Delivery",
    "Destination",
    "DigestItem",
    "JobSettings",
    "Notification",
    "Revision",
    "Series",
    "Streak",
]
