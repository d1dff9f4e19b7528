"""Who may answer an approval. The registry of actions asks this too, so it imports no Django."""

from typing import TYPE_CHECKING

from orchestration.engine.approvals import open_questions
from orchestration.engine.questions import Question
from orchestration.principal import Principal, Right, Way

if TYPE_CHECKING:
    from orchestration.models import Order


def why_not(who: Principal, order: "Order", question: Question, approving: bool = True) -> str:
    """Says why this principal may not approve, or else reject, the question. Returns "" if they may."""
    if who.way not in (Way.CONSOLE, Way.API):
        return (
            "An approval needs a signed-in user or a token. A command that uses the database directly cannot prove who"
            " runs it, so set ORCHMON_URL and ORCHMON_TOKEN."
        )
    if question.by and not who.is_among(question.by):
        return f"Only {' or '.join(question.by)} may answer this, and {who.name} is not among them."
    if not (question.by or who.may(Right.OPERATE, order.workflow_id)):
        return f"Only an operator of the workflow may answer this, which {who.name} is not."
    if approving and not question.self_approval and _is_a_submitter(who, order):
        return f"{who.name} has submitted or changed this order, or one that led to it, so someone else must approve."
    return ""


def _is_a_submitter(who: Principal, order: "Order") -> bool:
    return _person(who.name) in map(_person, order.submitters)


def _person(name: str) -> str:
    """One person may have a local account, one from single sign-on, and a Unix user for the command line."""
    return name.removeprefix("sso:").removesuffix(" (command line)").lower()


def why_none(who: Principal, order: "Order", approving: bool = True) -> str:
    """Returns "" if they may answer at least one of the order's questions, or could ask to if there is none."""
    if not (order.position.approvals and order.position.approvals.asked):
        return "" if who.may(Right.OPERATE, order.workflow_id) else f"It waits for no approval by {who.name}."
    causes = [why_not(who, order, each, approving) for each in open_questions(order.graph, order.position).values()]
    return causes[0] if all(causes) else ""
