from notifications.lock import exclusive
from notifications.models import Delivery, Destination
from orchestration.db import time
from orchestration.refusals import NotFound, WrongState

MOST_HURRIED = 5000


@exclusive
def try_again(delivery_id: int) -> Delivery:
    """Makes a message that has failed due now, and with it the others that wait for the same destination."""
    delivery = Delivery.objects.filter(id=delivery_id).select_related("destination").first()
    if delivery is None:
        raise NotFound(f"There is no delivery {delivery_id}.")
    if delivery.state not in (Delivery.State.WAITING, Delivery.State.REFUSED):
        raise WrongState(f"Delivery {delivery_id} is {delivery.state}, so there is nothing to try again.")
    now = time.now()
    delivery.state, delivery.due_at = Delivery.State.WAITING, now
    delivery.save(update_fields=["state", "due_at"])
    later = Delivery.objects.filter(destination=delivery.destination, state=Delivery.State.WAITING, due_at__gt=now)
    Delivery.objects.filter(id__in=later.values("id")[:MOST_HURRIED]).update(due_at=now)
    Destination.objects.filter(key=delivery.destination_id, holder="").update(free_at=now)
    return delivery
