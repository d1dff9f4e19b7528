"""A job step: its runs and its own recovery. A step is settled once its stage is DONE or FAILED."""

from msgspec.structs import replace

from orchestration.language import Job

from . import approvals, checkpoints, history, holds, stream_limits, time_limits, units, waiting
from .effects import DisableWorkflow, Raise, RunContext, StartRun
from .events import RunEnded
from .graph import Node
from .state import Failure, LostRun, NextRun, Repeats, RestartData, Stage, StepState
from .states import Phase, RunState
from .transition import Transition
from .waits import WaitKind

PHASES = {RunState.ABEND: Phase.RUN, RunState.FAIL: Phase.LAUNCH, RunState.LOST: Phase.MACHINE}
NO_CODE = -1  # This is `return_code` after a run that has none.
OWN, RECOVERY = NextRun(), NextRun(recovery=True)


def job_of(transition: Transition, node: Node) -> Job:
    return transition.order.graph.workflow.jobs[node.job]


def begin(transition: Transition, node: Node, step_state: StepState) -> None:
    """Starts the step with all its attempts ahead of it, once its `wait` is over."""
    clear(transition, node, step_state)
    if node.wait and waiting.must_wait(node, step_state) and not _is_too_late(transition, node, step_state):
        waiting.start(transition, node, step_state)
    else:
        launch(transition, node, step_state)


def clear(transition: Transition, node: Node, step_state: StepState) -> None:
    """Forgets how far the step has come, but not what a restart needs."""
    drop_next_run(transition, node, step_state)
    units.forget_lost_run(transition, node.key)
    step_state.stage, step_state.next_run, step_state.reruns, step_state.tentative = Stage.IDLE, OWN, 0, False
    step_state.failure = step_state.lost_run = step_state.run = step_state.result = None
    step_state.too_late = False


def count_as_succeeded(transition: Transition, node: Node, step_state: StepState) -> None:
    """Counts the step as succeeded, because an operator says so."""
    clear(transition, node, step_state)
    step_state.stage, step_state.result, step_state.restart_data = Stage.DONE, RunState.SUCC, None


def drop_next_run(transition: Transition, node: Node, step_state: StepState) -> None:
    """Drops the run that the step is about to start."""
    transition.state.held_by_wait.discard(node.key)
    if step_state.stage is Stage.AT_WAIT:
        waiting.stop(transition, node, step_state)
    elif step_state.stage is Stage.DELAY:
        transition.end_wait(WaitKind.RERUN_DELAY, node.key)
    elif step_state.waits_for is WaitKind.UNITS:
        units.stop_asking_for_job(transition, node, step_state)
    elif step_state.waits_for is WaitKind.STREAM_LIMIT:
        stream_limits.leave_queue(transition, node, step_state)
    elif step_state.waits_for is WaitKind.APPROVAL:
        approvals.withdraw(transition, node.key)
        step_state.waits_for = None
    elif step_state.waits_for:
        transition.end_wait(step_state.waits_for, node.key)
        step_state.waits_for = None
    elif step_state.stage is Stage.BLOCKED and node.key in transition.state.blocked:
        transition.state.blocked.remove(node.key)


def launch(transition: Transition, node: Node, step_state: StepState, has_place: bool = False) -> None:
    """Gives the step its next run, unless the whole order or this step has something to wait for.

    With `has_place`, the job has had its turn under its stream's `max_parallel`.
    """
    step_state.waits_for = None
    too_late = _is_too_late(transition, node, step_state)
    if too_late:
        transition.too_late.append(node)
    if too_late or not transition.ask_to_start():
        step_state.stage = Stage.BLOCKED
        transition.state.blocked.append(node.key)
        return
    if node.approval and not step_state.approved:
        approvals.ask(transition, node, step_state)
        return
    start = (_recovery_run if step_state.next_run.recovery else _own_run)(transition, node, step_state)
    if held := holds.hold_on(transition, start):
        wait_before_run(transition, node, step_state, held.kind, held.resource)
    elif node.stream_limit and not has_place:
        stream_limits.queue_up(transition, node, step_state)
    elif not transition.state.units or units.ask_for_job(transition, node, step_state):
        step_state.stage = Stage.RUN
        transition.state.runs += 1
        transition.emit(start)
        if start.context.latest_start:
            time_limits.check_no_later_than(transition, start.context.latest_start)
        if node.place and node.place.repeat_every:
            _note_start_of_repeat(transition, step_state)


def _is_too_late(transition: Transition, node: Node, step_state: StepState) -> bool:
    return bool(transition.state.time_limits) and time_limits.is_too_late(transition.order, node, step_state)


def _note_start_of_repeat(transition: Transition, step_state: StepState) -> None:
    now = time_limits.now(transition.order)
    if not step_state.repeats:
        step_state.repeats = Repeats(now, now, is_pending=True)
    elif step_state.repeats.is_pending:
        step_state.repeats.last_began = max(now, step_state.repeats.due)


def launch_with_units(transition: Transition, node: Node, step_state: StepState) -> None:
    units.take_for_job(transition, node, step_state)
    launch(transition, node, step_state, has_place=True)
    if step_state.stage is not Stage.RUN:
        units.give_back_for_job(transition, node.key)


def wait_before_run(transition: Transition, node: Node, step_state: StepState, kind: WaitKind, resource: str) -> None:
    """The step gets no run yet. When the wait is over it is launched again, and may meet another."""
    step_state.stage, step_state.waits_for = Stage.WAITING, kind
    transition.start_wait(kind, step=node.key, resource=resource)


def _context(transition: Transition, node: Node, restart_data: RestartData | None = None) -> RunContext:
    state = transition.state
    return RunContext(
        transition.order.date,
        transition.tries_at(node),
        state.return_code,
        restart_data,
        resources=units.names_for_next_run(transition.order, node) if state.units else (),
        passed_breaker=state.passed_breaker,
    )


def _own_run(transition: Transition, node: Node, step_state: StepState) -> StartRun:
    job, restart_data = job_of(transition, node), step_state.restart_data
    if restart_data and job.recovery.reset_variables:
        restart_data = replace(restart_data, active={})
    context = _context(transition, node, restart_data)
    if transition.state.time_limits:
        context = replace(context, latest_start=time_limits.last_moment_to_start(transition.order, node, step_state))
    target = step_state.next_run.pin or job.workstation or transition.order.graph.workflow.workstation
    return StartRun(node.key, node.job, target, context, step_state.next_run.avoid, first=not transition.state.started)


def _recovery_run(transition: Transition, node: Node, step_state: StepState) -> StartRun:
    after, workflow = job_of(transition, node).recovery.after, transition.order.graph.workflow
    assert after
    context = replace(
        _context(transition, node), failed_job=node.job, failed_code=step_state.code, source=after.workflow
    )
    usual = "" if after.workflow else workflow.jobs[after.job].workstation or workflow.workstation
    return StartRun(node.key, after.job, after.workstation or usual, context, recovery=True)


def run_ended(transition: Transition, node: Node, step_state: StepState, ended: RunEnded) -> None:
    transition.state.runs -= 1
    transition.mark_started()
    transition.after_run, step_state.lost_run, step_state.tentative = True, None, False
    if ended.state is RunState.LOST:
        step_state.lost_run = LostRun(ended.run, step_state.next_run, step_state.reruns)
    if transition.state.units:
        is_fenced = job_of(transition, node).recovery.is_fenced and not step_state.next_run.recovery
        units.run_ended(transition, node.key, ended.run if ended.may_be_alive and not is_fenced else None)
    if not step_state.next_run.recovery:
        _note_result(transition, node, step_state, ended)
    if ended.variables and ended.state is RunState.SUCC:
        transition.set_variables(ended.variables)

    if ended.state is RunState.CANCELLED:
        launch(transition, node, step_state)  # This blocks the step, since only a halted order has its runs stopped.
    elif step_state.next_run.recovery:
        _recovery_ended(transition, node, step_state, ended)
    elif ended.state is RunState.SUCC:
        step_state.stage, step_state.failure = Stage.DONE, None
        holds.end_trial(transition)
        _announce_success(transition, node.job, job_of(transition, node), ended, step_state.has_failed)
        step_state.has_failed = False
    else:
        _own_run_failed(transition, node, step_state, ended)


def _note_result(transition: Transition, node: Node, step_state: StepState, ended: RunEnded) -> None:
    step_state.run, step_state.workstation = ended.run, ended.workstation
    step_state.result, step_state.code = ended.state, ended.code
    if step_state.repeats:
        step_state.repeats.is_pending, step_state.repeats.has_run = False, True
    step_state.restart_data = None if ended.state is RunState.SUCC else ended.restart_data
    transition.state.return_code = NO_CODE if ended.code is None else ended.code
    checkpoints.step_ran(transition.order, node)


def _announce_success(transition: Transition, name: str, job: Job, ended: RunEnded, has_failed: bool = False) -> None:
    recovered = has_failed or name in transition.state.failed_jobs
    transition.state.failed_jobs.discard(name)
    if job.notify:
        if ended.warning:
            transition.emit(Raise("warning", ended.text or ended.what, name, ended.run))
        if recovered:
            transition.emit(Raise("recovered", "Succeeded after a failure", name, ended.run))
        transition.emit(Raise("success", "Succeeded", name, ended.run))


def _own_run_failed(transition: Transition, node: Node, step_state: StepState, ended: RunEnded) -> None:
    """Decides by the job's `recovery` whether it runs again, gets a recovery job, is passed over or fails its step."""
    recovery = job_of(transition, node).recovery
    step_state.failure = _failure(node, node.job, PHASES[ended.state], ended)
    if node.stream:
        step_state.has_failed = True
    else:
        transition.state.failed_jobs.add(node.job)
    action = recovery.on_machine_failure if ended.state is RunState.LOST else recovery.on_failure
    abended = ended.state is RunState.ABEND
    not_covered = abended and recovery.only_codes is not None and ended.code not in recovery.only_codes
    reruns = action in ("restart", "failover")
    attempts_used_up = reruns and (ended.state is RunState.FAIL or step_state.reruns >= recovery.attempts)
    if action == "disable" and not transition.state.cancelled:
        transition.emit(DisableWorkflow(node.job))

    if transition.state.cancelled or not_covered or attempts_used_up:
        step_state.stage = Stage.FAILED
    elif abended and recovery.after:
        transition.record(history.RecoveryJobFollows(step_state.failure, recovery.after.job))
        step_state.next_run = RECOVERY
        launch(transition, node, step_state)
    elif reruns:
        _rerun(transition, node, step_state, action)
    elif action == "continue":
        transition.record(history.Continued(step_state.failure))
        step_state.stage = Stage.DONE
    else:
        step_state.stage = Stage.FAILED
    _announce_error(transition, node, step_state, step_state.failure, job_of(transition, node).notify)


def _recovery_ended(transition: Transition, node: Node, step_state: StepState, ended: RunEnded) -> None:
    job = job_of(transition, node)
    after, action = job.recovery.after, job.recovery.on_failure
    assert after
    recovery_job = job if after.workflow else transition.order.graph.workflow.jobs[after.job]
    if ended.state is not RunState.SUCC:
        phase = Phase.MACHINE if ended.state is RunState.LOST else Phase.RECOVERY
        step_state.failure = _failure(node, after.job, phase, ended)
        transition.state.failed_jobs.add(after.job)
        step_state.stage = Stage.DONE if action == "continue" and ended.state is RunState.ABEND else Stage.FAILED
        _announce_error(transition, node, step_state, step_state.failure, recovery_job.notify)
        return
    _announce_success(transition, after.job, recovery_job, ended)
    if action in ("restart", "failover") and not transition.state.cancelled:
        _rerun(transition, node, step_state, action, after.job)
    else:
        step_state.stage = Stage.DONE


def _rerun(transition: Transition, node: Node, step_state: StepState, action: str, recovery_job: str = "") -> None:
    recovery = job_of(transition, node).recovery
    step_state.reruns += 1
    step_state.next_run = (
        NextRun(pin=step_state.workstation) if action == "restart" else NextRun(avoid=step_state.workstation)
    )
    failure = None if recovery_job else step_state.failure
    transition.record(history.RerunFollows(step_state.reruns, recovery.attempts, recovery.every, failure, recovery_job))
    if recovery.every:
        step_state.stage = Stage.DELAY
        transition.start_wait(WaitKind.RERUN_DELAY, recovery.every, node.key)
    else:
        launch(transition, node, step_state)


def _failure(node: Node, job: str, phase: Phase, ended: RunEnded) -> Failure:
    return Failure(node.key, phase, ended.text or ended.what, job, ended.run, ended.code, ended.what)


def _announce_error(transition: Transition, node: Node, step_state: StepState, failure: Failure, notify: bool) -> None:
    if notify:
        final = step_state.stage is Stage.FAILED and transition.is_final(node, failure)
        transition.emit(Raise("error", failure.text, failure.job, failure.run, final, failure))
