"""Asks the question of an `approve` step or of a stream's job, and asks it again after a person's change.

`answers` handles what comes back. Who may answer is for the operation to check, since the engine knows no users.
"""

from collections.abc import Mapping, Sequence
from hashlib import sha256

from msgspec.structs import replace

from orchestration.hidden_text import masked, revealed
from orchestration.language import ClockTime, fill
from orchestration.language.steps import Call
from orchestration.language.templates import names_in

from . import guards, history
from .effects import Raise, RunContext
from .graph import Node, StepGraph
from .questions import AGAIN, Approvals, Question
from .state import Order, Stage, State, StepState, StepStatus
from .transition import Transition, values_for
from .waits import WaitKind

LONGEST_VALUE_IN_A_QUESTION = 200
MOST_CHANGES_NAMED = 5


def open_questions(graph: StepGraph, state: State) -> dict[str, Question]:
    """Returns the questions that wait for an answer, by the key of their wait."""
    approvals = state.approvals or Approvals()
    return {
        key: approvals.again[0] if key == AGAIN else guards.question_of(graph.nodes[key]) for key in approvals.asked
    }


def steps_are_asking(state: State) -> bool:
    return bool(state.approvals and any(key != AGAIN for key in state.approvals.asked))


def text_of(question: Question, order: Order) -> str:
    """Returns the question as people see it, with the values that the order has now."""
    return fill(question.text, _values_in(question, order))


def _values_in(question: Question, order: Order) -> dict[str, str]:
    node = order.graph.nodes.get(order.state.at)
    tries = Transition(order).tries_at(node) if node else None
    values = values_for(RunContext(order.date, tries, order.state.return_code), order.variables)
    return {name: _shortened(masked(str(values.get(name, "")))) for name in names_in(question.text)}


def _shortened(value: str) -> str:
    return value if len(value) <= LONGEST_VALUE_IN_A_QUESTION else f"{value[:LONGEST_VALUE_IN_A_QUESTION]}…"


def _approvals(state: State) -> Approvals:
    state.approvals = state.approvals or Approvals()
    return state.approvals


def ask(transition: Transition, node: Node, step_state: StepState) -> None:
    assert node.approval
    timeout = node.approval.timeout
    # As with a `wait`, a clock time strikes only once, and not at all for a backfill.
    if isinstance(timeout, ClockTime) and (
        transition.state.backfill or node.key in _approvals(transition.state).timed_out
    ):
        timeout = None
    step_state.stage, step_state.waits_for = Stage.WAITING, WaitKind.APPROVAL
    _raise_question(transition, node.key, guards.question_of(node), timeout)


def _raise_question(transition: Transition, key: str, question: Question, timeout: float | ClockTime | None) -> None:
    approvals, text = _approvals(transition.state), text_of(question, transition.order)
    approvals.asked.append(key)
    approvals.times_asked += 1
    because = approvals.again_because if key == AGAIN else ""
    transition.start_wait(WaitKind.APPROVAL, timeout, key, resource=audience_of(question, transition.state))
    transition.record(history.ApprovalAsked(question.step, text, because))
    transition.emit(Raise("approval", f"{text} (asked again, because {because})" if because else text))


def audience_of(question: Question, state: State) -> str:
    """Questions that the same people may answer get the same name, so that a list need judge only one of them."""
    barred = [] if question.self_approval else sorted(state.submitters)
    return sha256(repr((question.by, barred)).encode()).hexdigest()[:32]


def withdraw(transition: Transition, key: str) -> None:
    """Ends the wait for an answer."""
    _approvals(transition.state).asked.remove(key)
    transition.end_wait(WaitKind.APPROVAL, key)


def update(transition: Transition) -> None:
    """After each event, asks the next question that is to be asked again. A failed order asks once it is resumed."""
    state = transition.state
    approvals = _approvals(state)
    if state.outcome or state.cancelled:
        state.approvals = None  # Its waits have ended with all others.
    elif state.step_status is StepStatus.FAILED:
        if AGAIN in approvals.asked:
            withdraw(transition, AGAIN)
    elif approvals.again and AGAIN not in approvals.asked:
        _raise_question(transition, AGAIN, approvals.again[0], approvals.again[0].timeout)


def changes_by(order: Order, graph: StepGraph, variables: Mapping[str, str] | None, given: Mapping[str, str]) -> str:
    """Says in words what a resume changes of the order's variables and version, or returns "" if nothing."""
    names = [name for name in given if revealed((variables or {})[name]) != revealed(order.variables.get(name, ""))]
    if len(names) > MOST_CHANGES_NAMED:
        names = [f"{len(names):,} variables"]
    return ", ".join(names + ["the version"] * (graph is not order.graph))


def note_change_by(state: State, people: list[str]) -> None:
    state.submitters = list(dict.fromkeys(filter(None, [*state.submitters, *people])))
    state.changed_by_hand = True


def ask_again(transition: Transition, because: str, in_old_version: Sequence[Question] = ()) -> None:
    """Call it once the order stands where it is to go on. `update` then asks."""
    order, approvals = transition.order, _approvals(transition.state)
    if AGAIN in approvals.asked:
        withdraw(transition, AGAIN)
    still_there = {question.approvers for question in guards.covering(order) if question not in approvals.carried}
    dropped = [question for question in in_old_version if question.approvers not in still_there]
    approvals.carried = list(dict.fromkeys([*approvals.carried, *dropped]))
    approvals.again, approvals.again_because = guards.covering(order), because or approvals.again_because


def of_branch(parent: State) -> Approvals | None:
    """Returns what a new child starts with. It finds its parent's other approvals in the version that they share."""
    return Approvals(carried=list(parent.approvals.carried)) if parent.approvals and parent.approvals.carried else None


def of_callee(caller: Order, call: Call) -> Approvals | None:
    """Returns what a callee starts with. Its questions show its own value of a variable that it gets by that name."""
    if not (caller.graph.approvals or caller.state.approvals):
        return None
    carried = []
    for question in guards.covering(caller, also_in_its_step=False):
        values = {
            name: f"${{{name}}}" if name in call.variables else value.replace("$", "$$")
            for name, value in _values_in(question, caller).items()
        }
        carried.append(replace(question, text=fill(question.text.replace("$$", "$$$$"), values)))
    return Approvals(carried=carried) if carried else None
