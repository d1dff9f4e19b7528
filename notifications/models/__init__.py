"""The feed, the outbox and the settings that decide what goes where."""

from .feed import Notification, Series, Streak
from .outbox import Delivery, Destination
from .settings import JobSettings, Revision

__all__ = ["Delivery", "Destination", "JobSettings", "Notification", "Revision", "Series", "Streak"]
