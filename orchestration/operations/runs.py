"""What operators do to one failed run."""

from django.db.models import F

from orchestration.engine.events import Confirm, Rerun
from orchestration.engine.interventions import holds_order
from orchestration.engine.states import FAILED_RUN, RunState
from orchestration.models import Run
from orchestration.principal import Principal, Role
from orchestration.queries.orders import run_numbered
from orchestration.store import StoredOrder, UnitOfWork
from orchestration.store.orders import copy_of

from .orders import act, tell
from .submit import with_reason


def confirm(run_id: int, principal: Principal, reason: str = "") -> None:
    """The run counts as succeeded, with its real result noted beside it, and its successors start."""
    principal.require(Role.OPERATOR)
    run = run_numbered(run_id)
    says = with_reason(f"Confirmed {run.job} as SUCC", reason)

    def action(unit: UnitOfWork, order: StoredOrder) -> None:
        unit.apply(order, Confirm(run.step, run.id), principal.name, says)
        Run.objects.filter(id=run.id).update(
            state=RunState.SUCC.value, confirmed_from=F("state"), confirmed_by=principal.name
        )

    act([run.order_id], action, by_person=True).check()


def rerun(run_id: int, principal: Principal, reason: str = "") -> None:
    principal.require(Role.OPERATOR)
    run = run_numbered(run_id)
    says = with_reason(f"Rerun of {run.job} asked for", reason)
    tell([run.order_id], Rerun(run.step, run.id), principal, says, by_person=True).check()


def holding(order_id: int, runs: list[Run]) -> set[int]:
    """The ids of those among an order's runs that can be confirmed or rerun now."""
    failed = [run for run in runs if run.state in FAILED_RUN and not run.recovery]
    if not failed:
        return set()
    order = copy_of(order_id)
    order.parts([run.step for run in failed])
    return {run.id for run in failed if holds_order(order, run.step, run.id)}
