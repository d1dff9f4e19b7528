"""What operators do to one order, or to many."""

from dataclasses import dataclass

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from console.accounts.access import principal_of
from console.records.orders import OrderDetail, detail
from orchestration.engine.preview import Preview
from orchestration.operations import orders, submit
from orchestration.operations.orders import Receipt, ResumeOptions
from orchestration.queries.orders import order_numbered

from .access import OPERATOR
from .inputs import Body, Id, Reasoned, Variables

router = Router(tags=["Actions"], auth=OPERATOR)
MOST_ORDERS = 10_000


class Resume(Reasoned):
    at: str = Field("", description="The label of the step to go on at.")
    skip: bool = Field(False, description="Pass over the step that the order stands at.")
    variables: Variables = Field(default_factory=dict)
    fresh: bool = Field(False, description="Run the step anew, not as a restart from its checkpoint.")
    latest: bool = Field(False, description="Go on with the workflow's newest version.")

    def options(self) -> ResumeOptions:
        return ResumeOptions(self.at, self.skip, self.variables, self.fresh, self.latest)


class Suspend(Reasoned):
    kill: bool = Field(False, description="Stop a running job instead of letting it end.")


class Cancel(Reasoned):
    kill: bool = Field(True, description="With false, a running job may end first.")


class Resubmit(Reasoned):
    at: str = Field("", description="The label of the step to start at.")


# What a call without a body means.
RESUME, SUSPEND, CANCEL, RESUBMIT = Resume(), Suspend(), Cancel(), Resubmit()


class Many(Body):
    ids: list[Id] = Field(max_length=MOST_ORDERS)


class ResumeMany(Resume, Many):
    pass


class SuspendMany(Suspend, Many):
    pass


class CancelMany(Cancel, Many):
    pass


@dataclass
class Skipped:
    id: int
    message: str


@dataclass
class BulkReceipt:
    changed: list[int]
    skipped: list[Skipped]


def _the_order(order_id: int, receipt: Receipt) -> OrderDetail:
    receipt.check()
    return detail(order_id)


def _itemised(receipt: Receipt) -> BulkReceipt:
    return BulkReceipt(receipt.changed, [Skipped(number, str(why)) for number, why in sorted(receipt.skipped.items())])


def _only(order_id: int) -> list[int]:
    return [order_numbered(order_id).id]


@router.post("/orders/{int:order_id}/resume", response=OrderDetail)
def resume_order(request: HttpRequest, order_id: int, body: Resume = RESUME) -> OrderDetail:
    return _the_order(order_id, orders.resume(_only(order_id), principal_of(request), body.reason, body.options()))


@router.post("/orders/{int:order_id}/resume/preview", response=Preview)
def preview_resume(request: HttpRequest, order_id: int, body: Resume = RESUME) -> Preview:
    """The steps that the same resume would run if every job succeeded. It changes nothing."""
    return orders.preview_resume(order_id, body.options())


@router.post("/orders/{int:order_id}/suspend", response=OrderDetail)
def suspend_order(request: HttpRequest, order_id: int, body: Suspend = SUSPEND) -> OrderDetail:
    return _the_order(order_id, orders.suspend(_only(order_id), principal_of(request), body.reason, body.kill))


@router.post("/orders/{int:order_id}/cancel", response=OrderDetail)
def cancel_order(request: HttpRequest, order_id: int, body: Cancel = CANCEL) -> OrderDetail:
    return _the_order(order_id, orders.cancel(_only(order_id), principal_of(request), body.reason, body.kill))


@router.post("/orders/{int:order_id}/resubmit", response=OrderDetail)
def resubmit_order(request: HttpRequest, order_id: int, body: Resubmit = RESUBMIT) -> OrderDetail:
    """Gives the new order."""
    return detail(submit.resubmit(order_id, principal_of(request), body.reason, body.at))


@router.post("/orders/resume", response=BulkReceipt)
def resume_orders(request: HttpRequest, body: ResumeMany) -> BulkReceipt:
    return _itemised(orders.resume(body.ids, principal_of(request), body.reason, body.options()))


@router.post("/orders/suspend", response=BulkReceipt)
def suspend_orders(request: HttpRequest, body: SuspendMany) -> BulkReceipt:
    return _itemised(orders.suspend(body.ids, principal_of(request), body.reason, body.kill))


@router.post("/orders/cancel", response=BulkReceipt)
def cancel_orders(request: HttpRequest, body: CancelMany) -> BulkReceipt:
    return _itemised(orders.cancel(body.ids, principal_of(request), body.reason, body.kill))
