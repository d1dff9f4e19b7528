"""Keeps each date's result when its orders are purged, so that a wait for that date can still be judged."""

from collections.abc import Collection

from orchestration.db.transactions import transactional
from orchestration.db.writes import to_json
from orchestration.models import Order
from orchestration.queries.upstreams import jobs_that_succeeded
from orchestration.store import purging


@transactional
def keep_results(ids: Collection[int]) -> None:
    """Call it before any run or child of these orders is deleted. Calling it again changes nothing."""
    orders = (
        Order.objects.filter(id__in=ids, branch="")
        .order_by("id")
        .values_list("workflow", "order_date", "id", "version")
    )
    newest = {(workflow, day): (order, version) for workflow, day, order, version in orders}
    for (workflow, _), (order, version) in sorted(newest.items()):
        purging.keep_result(order, to_json(sorted(jobs_that_succeeded(order, workflow, version))))
