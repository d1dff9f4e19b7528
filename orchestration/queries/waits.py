"""What has become of an order's `wait` and `post` steps."""

from orchestration.engine import history
from orchestration.engine.waits import CONDITIONS, WaitKind, split_condition_key
from orchestration.models import HistoryLine, Order, Wait
from orchestration.principal import Principal

from .visibility import visible

MOST_LINES = 500


def steps_that_wait(who: Principal, order: Order) -> set[str]:
    waits = visible(who, Wait.objects.filter(order=order), "order__workflow_id").values_list("kind", "step")
    return {split_condition_key(key)[0] for kind, key in waits if kind in CONDITIONS} | {
        key for kind, key in waits if kind == WaitKind.APPROVAL
    }


def how_waits_ended(who: Principal, order: Order) -> dict[str, str]:
    """Returns "met", "released", "skipped", "failed", "posted", "approved" or "rejected" for each step."""
    kinds = ["condition_met", "wait_released", "posted", "skipped", "caught", "approved", "rejected"]
    lines = visible(who, HistoryLine.objects.filter(order=order, kind__in=kinds), "order__workflow_id")
    endings = {}
    for line in reversed(lines.order_by("-id")[:MOST_LINES]):
        match line.entry:
            case history.ConditionMet(step=step, last=True):
                endings[step] = "met"
            case history.WaitReleased(step=step):
                endings[step] = "released"
            case history.Posted(step=step):
                endings[step] = "posted"
            case history.Approved(step=step):
                endings[step] = "approved"
            case history.Rejected(step=step):
                endings[step] = "rejected"
            case history.Skipped(step=step):
                endings[step] = "skipped"
            case history.Caught(failure=failure):
                endings[failure.step] = "failed"
    nodes = order.graph.nodes
    return {
        key: ending
        for key, ending in endings.items()
        if key in nodes and nodes[key].kind in ("wait", "approve", "post")
    }
