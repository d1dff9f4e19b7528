"""The operations behind the actions on a failed run."""

from django.db.models import F

from orchestration.engine.events import Confirm, Rerun
from orchestration.engine.interventions import holds_order
from orchestration.engine.states import FAILED_RUN, RunState
from orchestration.models import Run
from orchestration.principal import Principal
from orchestration.queries.runs import get_run
from orchestration.store import StoredOrder, UnitOfWork
from orchestration.store.orders import copy_of

from .orders import act, tell
from .submit import with_reason


def confirm(run_id: int, principal: Principal, reason: str = "") -> None:
    """The run counts as succeeded, with its real result noted beside it, and its successors start."""
    run = get_run(principal, run_id)
    says = with_reason(f"Confirmed {run.job} as SUCC", reason)

    def change(unit: UnitOfWork, order: StoredOrder) -> None:
        unit.apply(order, Confirm(run.step, run.id), principal.name, says)
        Run.objects.filter(id=run.id).update(
            state=RunState.SUCC.value, confirmed_from=F("state"), confirmed_by=principal.name
        )

    act([run.order_id], change, by_person=True).check()


def rerun(run_id: int, principal: Principal, reason: str = "") -> None:
    run = get_run(principal, run_id)
    says = with_reason(f"Rerun of {run.job} asked for", reason)
    tell([run.order_id], Rerun(run.step, run.id), principal, says, by_person=True).check()


def holding(order_id: int, runs: list[Run]) -> set[int]:
    """Returns the ids of those among an order's runs that can be confirmed or rerun now."""
    failed = [run for run in runs if run.state in FAILED_RUN and not run.recovery]
    if not failed:
        return set()
    order = copy_of(order_id)
    order.parts([run.step for run in failed])
    return {run.id for run in failed if holds_order(order, run.step, run.id)}
