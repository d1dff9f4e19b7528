"""The operations behind the actions on a failed run."""

from django.db.models import F

from orchestration.engine import history
from orchestration.engine.events import Confirm, Rerun
from orchestration.engine.interventions import holds_order
from orchestration.engine.preview import Preview, preview
from orchestration.engine.states import FAILED_RUN, RunState
from orchestration.models import Run
from orchestration.principal import Principal
from orchestration.queries.runs import get_run
from orchestration.store import StoredOrder, UnitOfWork
from orchestration.store.orders import copy_of

from .order_audit import OrderAction
from .orders import act, apply_to_each
from .submit import checked_reason


def confirm(run_id: int, principal: Principal, reason: str = "") -> None:
    """The run counts as succeeded, with its real result noted beside it, and its successors start."""
    run = get_run(principal, run_id)
    entry = history.Confirmed(run.job, run.id, checked_reason(reason))

    def change(unit: UnitOfWork, order: StoredOrder) -> None:
        unit.apply(order, Confirm(run.step, run.id), entry, principal.name)
        Run.objects.filter(id=run.id).update(
            state=RunState.SUCC.value, confirmed_from=F("state"), confirmed_by=principal.name
        )

    action = OrderAction(principal, "confirm", reason, {"job": run.job, "run": run.id})
    act([run.order_id], change, action, by_person=True).check()


def rerun(run_id: int, principal: Principal, reason: str = "") -> None:
    run = get_run(principal, run_id)
    entry = history.RerunRequested(run.job, run.id, checked_reason(reason))
    action = OrderAction(principal, "rerun", reason, {"job": run.job, "run": run.id})
    apply_to_each([run.order_id], Rerun(run.step, run.id), entry, action, by_person=True).check()


def preview_confirm(run: Run) -> Preview:
    return preview(copy_of(run.order_id), Confirm(run.step, run.id))


def preview_rerun(run: Run) -> Preview:
    return preview(copy_of(run.order_id), Rerun(run.step, run.id))


def holding(order_id: int, runs: list[Run]) -> set[int]:
    """Returns the ids of those among an order's runs that can be confirmed or rerun now."""
    failed = [run for run in runs if run.state in FAILED_RUN and not run.recovery]
    if not failed:
        return set()
    order = copy_of(order_id)
    order.parts([run.step for run in failed])
    return {run.id for run in failed if holds_order(order, run.step, run.id)}
