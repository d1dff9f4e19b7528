"""The orders whose waits an order has met."""

from orchestration.models import LetThrough, Order
from orchestration.principal import Principal

from .orders import orders_by_id

MOST = 200


def let_through_by(who: Principal, order_id: int) -> list[Order]:
    """Includes those that these have let through in turn. The nearest come first, and there are at most `MOST`."""
    found, last = {order_id: None}, [order_id]
    while last and len(found) <= MOST:
        rows = LetThrough.objects.filter(upstream_id__in=last).order_by("order_id").values_list("order_id", flat=True)
        last = [number for number in rows.distinct()[: MOST + 1] if number not in found]
        found |= dict.fromkeys(last)
    return orders_by_id(who, list(found)[1 : MOST + 1])
