"""Why an order stands where it does, in a few words."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from html import escape
from typing import assert_never

from django.template.defaultfilters import pluralize
from django.utils.safestring import SafeString

from orchestration.engine.approvals import open_questions
from orchestration.engine.history import Cancelled, Suspended
from orchestration.engine.questions import AGAIN
from orchestration.engine.state import UNLIMITED, ChildCounts, Failure, StepStatus
from orchestration.engine.states import FAILED_RUN, OrderState, Phase
from orchestration.engine.waits import HALTING, WaitKind
from orchestration.hidden_text import masked
from orchestration.language import Retry
from orchestration.models import Hold, Order, Rule, Wait
from orchestration.queries.order_context import OrderContext, RunSummary
from orchestration.queries.resources import amounts_awaited

from ..params import link, workflow_link
from ..times import took, until
from .conditions import missing_of
from .units import obstacle


@dataclass(slots=True)
class Why:
    words: str
    output: str = ""  # These are a job's own words.
    link: str = ""
    link_text: str = ""
    progress: int | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, [self.words, self.output, self.link_text]))

    @property
    def html(self) -> SafeString:
        bar = f'<progress class="busy" max="100" value="{self.progress}" aria-label="Progress"></progress> '
        output = f" <code>{escape(self.output)}</code>" if self.output else ""
        more = f' <a class="underlined" href="{escape(self.link)}">{escape(self.link_text)}</a>' if self.link else ""
        return SafeString(f"{'' if self.progress is None else bar}{escape(self.words)}{output}{more}")


def why(order: Order, context: OrderContext) -> Why:
    state = order.position
    if state.cancelled or state.suspended:
        return _stopped(order, context)
    if order.ended_at:
        return _ended(order)
    if order.state == OrderState.FAILED and state.failure:
        return _failed(order, state.failure)
    if state.runs:
        return _running(order, context)
    for wait in sorted(context.waits[order.id], key=_most_telling_first):
        if explanation := _waiting(order, wait, context):
            return explanation
    return _children(order, state.children, context) if state.children else Why("About to go on")


def _stopped(order: Order, context: OrderContext) -> Why:
    who, line = "with its parent", context.stopped_by.get(order.id)
    if line and isinstance(line.entry, Suspended | Cancelled) and not line.entry.with_parent:
        who = f"by {line.actor}" + (f": “{line.entry.reason}”" if line.entry.reason else "")
    state = order.position
    if order.state == OrderState.SUSPENDED and (failure := standing_failure(order)):
        what = f"{failure.job} failed ({failure.what})" if failure.job else "it failed"
        words = f"{who[0].upper()}{who[1:]}; {what}"
        return Why(words) if failure.text.lower() == failure.what.lower() else Why(f"{words}:", failure.text)
    if state.failed_members and not state.cancelled and state.step_status is StepStatus.INSIDE:
        who += f"; {state.failed_members:,} job{pluralize(state.failed_members)} failed"
    if order.state in (OrderState.SUSPENDED, OrderState.CANCELLED):
        return Why(who[0].upper() + who[1:])
    if state.units and state.units.lost_runs and not state.runs:
        return Why("Keeps its resources, since its lost run may be alive; cancel it again to free them")
    awaited = "its children" if not state.runs else "its job to stop" if state.kill else "its job to end"
    return Why(f"Waits for {awaited}; being {'cancelled' if state.cancelled else 'suspended'} {who}")


def standing_failure(order: Order) -> Failure | None:
    """Returns the failure that an open order has not got past. A suspended order is not shown as failed."""
    state = order.position
    step_state = state.step_states.get(state.at)  # While its recovery has yet to run, only the step has failed.
    return state.failure or (step_state.failure if step_state else None)


def _ended(order: Order) -> Why:
    state = order.position
    if state.message:
        return Why(state.message)
    if order.outcome == "failed":
        return Why("Left as failed:", state.failure.text) if state.failure else Why("Left as failed")
    return Why(f"Took {took(order.changed_at - order.start_at)}")


def _failed(order: Order, failure: Failure) -> Why:
    step_state = order.position.step_states.get(failure.step)
    if failure.phase is Phase.WORKFLOW:
        return Why(failure.text)
    if failure.phase is Phase.MACHINE:
        checkpoint = step_state and step_state.restart_data and step_state.restart_data.checkpoint
        return (
            Why(f"{failure.text.rstrip('.')}; checkpoint kept:", masked(checkpoint))
            if checkpoint
            else Why(failure.text)
        )
    if failure.phase is Phase.LAUNCH:
        return Why("Could not start:", failure.text)
    words = failure.what[:1].upper() + failure.what[1:]
    if failure.phase is Phase.RECOVERY:
        words = f"Recovery job {failure.job}, {failure.what}"
    elif step_state and step_state.reruns:
        words += f" after {step_state.reruns + 1:,} runs"
    return Why(words) if failure.text.lower() == failure.what.lower() else Why(f"{words}:", failure.text)


def _running(order: Order, context: OrderContext) -> Why:
    state, live = order.position, [run for run in context.runs[order.id] if run.state in ("ready", "running")]
    for run in live:
        if run.state == "ready" and (stranded := _stranded(run, context)):
            return stranded
    if len(live) != 1 or state.runs > 1:
        return Why(
            f"{state.runs:,} job{pluralize(state.runs)} under way"
            + _behind_limit(order)
            + (f", {state.failed_members:,} failed" if state.failed_members else "")
        )
    (run,) = live
    if run.state == "ready":
        return Why(f"Waits for a free slot in {run.target}")
    if run.progress is not None:
        return Why(f"{run.progress}%" + (f" · {run.progress_text}" if run.progress_text else ""), progress=run.progress)
    step_state = state.step_states.get(run.step)
    if run.recovery:
        what = f"Recovery job {run.job} on"
    elif step_state and step_state.reruns:
        what = f"Rerun {step_state.reruns} on"
    else:
        what = f"{run.job} runs on" if state.failed_members else "On"
    broken = (
        f"; {state.failed_members:,} other job{pluralize(state.failed_members)} failed" if state.failed_members else ""
    )
    return Why(f"{what} {run.workstation}{_behind_limit(order)}{broken}")


def _behind_limit(order: Order) -> str:
    count = len(order.position.queued_members)
    return f", {count:,} more {'waits' if count == 1 else 'wait'} (max_parallel)" if count else ""


def _stranded(run: RunSummary, context: OrderContext) -> Why | None:
    serving = [each for each in context.workstations if each.serves(run.target)]
    if any(each.takes_work for each in serving):
        return None
    online = any(each.online for each in serving)
    if [each.name for each in serving] == [run.target]:
        cause = f"{run.target} {'takes no new runs' if online else 'is not online'}"
    else:
        cause = f"no workstation in {run.target} {'takes new runs' if online else 'is online'}"
    return Why("Cannot start:", link="/workstations/", link_text=cause)


def _most_telling_first(wait: Wait) -> tuple[bool, bool, float]:
    """A disabled workflow needs a person. After it come the waits that keep the whole order from starting anything."""
    due = wait.due_at.timestamp() if wait.due_at else 0
    return wait.kind != WaitKind.DISABLED_WORKFLOW, wait.kind not in HALTING, due


def _waiting(order: Order, wait: Wait, context: OrderContext) -> Why | None:
    """Returns None for a wait that does not explain where the order stands."""
    state, when = order.position, until(wait.due_at) if wait.due_at else ""
    match kind := WaitKind(wait.kind):
        case WaitKind.START_TIME:
            return Why(f"Starts {when}")
        case WaitKind.DEFERRED:
            return Why("Starts as soon as a worker gets to it")
        case WaitKind.DISABLED_WORKFLOW:
            workflow = context.index.workflows[order.workflow_id]
            text = f"is disabled ({workflow.disabled_because})"
            return Why("Its workflow", link=workflow_link(workflow.name), link_text=text)
        case WaitKind.SERIAL_LINE:
            return _in_line(wait, context)
        case WaitKind.PLACE if state.places == UNLIMITED or state.awaits_caller:
            return Why("Waits for a place, with its parent (max_parallel)")
        case WaitKind.PLACE:
            return Why(f"Waits for a place: at most {state.places:,} at once (max_parallel)")
        case WaitKind.HOLD:
            return _on_hold(context.holds[wait.resource])
        case WaitKind.BREAKER:
            return _behind_breaker(*context.breakers[wait.resource])
        case WaitKind.WORKFLOW | WaitKind.FILE | WaitKind.EVENT | WaitKind.TIME | WaitKind.COMMAND:
            return _for_conditions(order, context)
        case WaitKind.WAIT_DEADLINE | WaitKind.WAIT_TIMEOUT | WaitKind.TIME_LIMIT:
            return None
        case WaitKind.REPEAT:
            return Why(f"Repeats {wait.step} {when}")
        case WaitKind.STREAM_LIMIT:
            return None  # Other jobs of the stream run or wait for resources, and those say more.
        case WaitKind.APPROVAL:
            return _for_approval(order, wait, when)
        case WaitKind.UNITS:
            return _for_units(order, wait, context)
        case WaitKind.PARENTS_UNITS if order.parent_is_hidden:
            return Why("Waits for the resources of its parent")
        case WaitKind.PARENTS_UNITS:
            return Why("Waits for the resources of", link=f"/orders/{order.parent_id}/", link_text="its parent")
        case WaitKind.RETRY_DELAY:
            return _next_try(order, when)
        case WaitKind.RERUN_DELAY:
            return _next_rerun(order, wait.step, when, context)
        case WaitKind.DEADLINE | WaitKind.MORE_CHILDREN | WaitKind.STOP_CHILDREN | WaitKind.RESUME_CHILDREN:
            return None
        case _:
            assert_never(kind)


def _for_approval(order: Order, wait: Wait, times_out: str) -> Why | None:
    if not (question := open_questions(order.graph, order.position).get(wait.step)):
        return None  # The order was read before its wait began.
    by = f" by {' or '.join(question.by[:3])}{' and others' * (len(question.by) > 3)}" if question.by else ""
    what = "a new approval" if wait.step == AGAIN else "an approval"
    return Why(f"Waits for {what}{by}" + (f"; times out {times_out}" if times_out else ""))


def _for_units(order: Order, wait: Wait, context: OrderContext) -> Why:
    amounts, workflow = amounts_awaited(wait.resource), context.index.workflows[order.workflow_id].name
    for hold in context.holds_reaching(workflow):
        if any(
            fnmatchcase(name, hold.resource or hold.workflow) for name in (amounts if hold.resource else [workflow])
        ):
            return _on_hold(hold)
    found = obstacle(amounts, context.resources)
    return Why(found.words, link=found.link, link_text=found.link_text)


def _for_conditions(order: Order, context: OrderContext) -> Why | None:
    """Names the missing condition that most needs a person."""
    if not (missing := missing_of(order, context)):
        return None
    first, failed = missing[0], order.position.failed_members
    words = f"{failed:,} job{pluralize(failed)} failed; waits" if failed else "Waits"
    more = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
    if first.link:
        return Why(f"{words} for {first.awaited}{more}:", link=first.link, link_text=first.standing)
    return Why(f"{words} for {first.awaited}{more}: {first.standing}", first.last_line)


def _on_hold(hold: Hold) -> Why:
    if hold.state == "ended":
        return Why("About to go on, after", link=f"/holds/#hold-{hold.id}", link_text=f"hold {hold.id}")
    ends = f"Goes on {until(hold.ends_at)}, after" if hold.ends_at else "Waits for someone to end"
    named = f"hold {hold.id}" + (f": “{hold.reason}”" if hold.reason else "")
    return Why(ends, link=f"/holds/#hold-{hold.id}", link_text=named)


def _behind_breaker(rule: Rule, waiting: int) -> Why:
    words = f"Circuit breaker open, {waiting:,} {'job waits' if waiting == 1 else 'jobs wait'}:"
    problem = ", whose probe cannot run" if rule.status == "blocked" else ""
    return Why(words, link=f"/errors/rules/#rule-{rule.id}", link_text=f"rule {rule.name}{problem}")


def _in_line(wait: Wait, context: OrderContext) -> Why:
    if wait.resource not in context.heads:
        return Why("Serial: next in line")
    head, its_state = context.heads[wait.resource]
    stuck = f", which is {its_state}" if its_state in (OrderState.FAILED, OrderState.SUSPENDED) else ""
    return Why("Serial: behind", link=f"/orders/{head}/", link_text=f"{head}{stuck}")


def _next_try(order: Order, when: str) -> Why | None:
    state = order.position
    if not (state.retrying and state.failure):
        return None  # The order was read before its wait began.
    block = order.graph.nodes[state.retrying].step
    most = f" of {block.tries:,}" if isinstance(block, Retry) and block.tries else ""
    return Why(f"Try {state.tries.get(state.retrying, 1) + 1:,}{most} {when}:", state.failure.text)


def _next_rerun(order: Order, step: str, when: str, context: OrderContext) -> Why | None:
    if not (node := order.graph.nodes.get(step)):
        return None  # The order has moved to another version since it was read.
    attempts = order.graph.workflow.jobs[node.job].recovery.attempts
    step_state = order.position.step_states.get(step)  # A stream's jobs have theirs in another table.
    which = f"{step_state.reruns:,} of {attempts:,}" if step_state else f"of {node.job}"
    texts = [run.text for run in context.runs[order.id] if run.step == step and run.state in FAILED_RUN and run.text]
    return Why(f"Rerun {which} {when}:", texts[-1]) if texts else Why(f"Rerun {which} {when}")


def _call(callee: Order, context: OrderContext) -> Why:
    words = f"Calls {callee.workflow.name}:"
    for state in (OrderState.FAILED, OrderState.SUSPENDED):
        if callee.parent_id and (stuck := context.stuck_below.get((callee.parent_id, state))):
            text = f"{stuck.number:,} order{pluralize(stuck.number)} {state} further down"
            return Why(words, link=f"/orders/{stuck.first}/", link_text=text)
    stands = "has failed" if callee.state == OrderState.FAILED else f"is {callee.state}"
    if WaitKind.DISABLED_WORKFLOW in callee.position.waits:
        stands = "is held, since that workflow is disabled"
    return Why(words, link=f"/orders/{callee.id}/", link_text=f"order {callee.id} {stands}")


def _children(order: Order, children: ChildCounts, context: OrderContext) -> Why:
    if order.graph.nodes[order.position.at].kind == "call" and (callee := context.callees.get(order.id)):
        return _call(callee, context)
    words = f"{children.spawned - children.open:,} of {children.total:,} done"
    if children.unsuccessful:
        words += f", {children.unsuccessful:,} badly"
    counts = {OrderState.FAILED.value: children.failed, OrderState.SUSPENDED.value: children.suspended}
    for state, count in (counts | {"": children.moving}).items():
        if count:
            text = f"{count:,} {'child' if count == 1 else 'children'} {state or 'under way'}"
            return Why(f"{words} ·", link=link("/", parent=order.id, state=state), link_text=text)
        if state and (stuck := context.stuck_below.get((order.id, state))):
            text = f"{stuck.number:,} order{pluralize(stuck.number)} {state} further down"
            return Why(f"{words} ·", link=f"/orders/{stuck.first}/", link_text=text)
    return Why(words)
