"""Tells a repeated submission from another one that uses the same key.

Jobs and operators change an order's variables, so an order with a key keeps a digest of the submitted ones.
"""

import json
from collections.abc import Collection, Mapping
from hashlib import sha256

from orchestration.hidden_text import all_revealed
from orchestration.models import HistoryLine, Order, Run
from orchestration.models.workflows import graph_of


def digest_of(version_id: int, variables: Mapping[str, str]) -> str:
    """Giving a variable its default is the same as leaving it out. The digest names the version of those defaults."""
    declared = graph_of(version_id).workflow.variables
    given = sorted(
        (name, value)
        for name, value in all_revealed(variables).items()
        if name not in declared or value != declared[name].default
    )
    return f"{version_id}:{sha256(json.dumps(given).encode()).hexdigest()[:32]}"


def is_repeat(digest: str | None, variables: Mapping[str, str]) -> bool:
    """An order without a digest cannot be compared. It counts as repeated, since a true repeat must not be refused."""
    return digest is None or digest == digest_of(int(digest.partition(":")[0]), variables)


def stored_digests(order_ids: Collection[int]) -> dict[int, str | None]:
    digests = dict(Order.objects.filter(id__in=order_ids).values_list("id", "submitted_digest"))
    if without_digest := [order_id for order_id, digest in digests.items() if digest is None]:
        digests |= _digests_of_untouched(without_digest)
    return digests


def _digests_of_untouched(order_ids: list[int]) -> dict[int, str]:
    """Release 0.1.0 kept no digest. An order that has neither run nor been acted on still has what was submitted."""
    # The variables are read first, so that whatever has changed them shows in the queries that follow.
    orders = list(Order.objects.filter(id__in=order_ids).select_related("variables__shared"))
    touched = {
        *Run.objects.filter(order_id__in=order_ids, started_at__isnull=False).values_list("order_id", flat=True),
        *HistoryLine.objects.filter(order_id__in=order_ids).exclude(actor="").values_list("order_id", flat=True),
    }
    return {
        order.id: digest_of(order.version_id, order.variables.values)
        for order in orders
        if order.id not in touched and not order.position.started
    }
