"""What a person can do about messages that have failed. Both operations cover a whole destination."""

from notifications.lock import exclusive
from notifications.models import Delivery, Destination
from notifications.models.outbox import FAILING
from orchestration.db import time
from orchestration.operations import audit
from orchestration.principal import Principal, Role
from orchestration.refusals import NotFound, WrongState

State = Delivery.State


@exclusive
def try_again(delivery_id: int, principal: Principal) -> Delivery:
    """Makes this message due now, and with it every other one that has failed at the same destination."""
    principal.require(Role.OPERATOR)
    delivery = _delivery(delivery_id)
    if delivery.state not in (State.WAITING, State.REFUSED):
        raise WrongState(f"Delivery {delivery_id} is {delivery.state}, so there is nothing to try again.")
    now = time.now()
    Delivery.objects.filter(FAILING, destination=delivery.destination).update(state=State.WAITING, due_at=now)
    Destination.objects.filter(key=delivery.destination_id, holder="").update(free_at=now)
    audit.record(principal, "try_again", "destination", delivery.destination.label)
    return _delivery(delivery_id)


@exclusive
def discard_refused(delivery_id: int, principal: Principal) -> int:
    """Gives up this refused message, and all that the same destination refused before it. Returns their number."""
    principal.require(Role.OPERATOR)
    delivery = _delivery(delivery_id)
    if delivery.state != State.REFUSED:
        raise WrongState(f"Delivery {delivery_id} is {delivery.state}. Only a refused message can be discarded.")
    refused = Delivery.objects.filter(FAILING, destination=delivery.destination, state=State.REFUSED)
    count = refused.filter(id__lte=delivery_id).update(state=State.DROPPED, error="")
    audit.record(principal, "discard", "destination", delivery.destination.label, changes={"messages": (None, count)})
    return count


def _delivery(id: int) -> Delivery:
    if delivery := Delivery.objects.filter(id=id).select_related("destination").first():
        return delivery
    raise NotFound(f"There is no delivery {id}.")
