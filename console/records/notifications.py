from notifications import feed
from notifications.records import NotificationRecord, with_deliveries
from orchestration.models import Workflow

from .paging import Page
from .workflows import ids_named


def listing(order: int | None, workflow: str, event: str, limit: int, cursor: int | None) -> Page[NotificationRecord]:
    names = Workflow.objects.values_list("name", flat=True)
    workflows = list(names.filter(id__in=ids_named(workflow))) if workflow else None
    found = feed.newest(limit + 1, cursor, order, workflows, event)
    return Page(with_deliveries(found[:limit]), str(found[limit - 1].id) if len(found) > limit else None)
