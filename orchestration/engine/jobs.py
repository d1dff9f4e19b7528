"""A job step: its runs and its own recovery. A step is settled once its track is DONE or FAILED."""

from msgspec.structs import replace

from orchestration.language import Job

from . import restarts
from .effects import DisableWorkflow, DropTimer, Raise, RunContext, SaveVariables, StartRun, StartTimer
from .events import RunEnded
from .move import Move, describe, follows_in
from .plan import Node
from .state import Failure, Launch, Loss, Stage, Start, Track
from .states import Phase, RunState

PHASES = {RunState.ABEND: Phase.RUN, RunState.FAIL: Phase.LAUNCH, RunState.LOST: Phase.MACHINE}
NO_CODE = -1  # `return_code` after a run that has none
OWN, RECOVERY = Launch(), Launch(recovery=True)


def job_of(move: Move, node: Node) -> Job:
    return move.order.plan.workflow.jobs[node.job]


def begin(move: Move, node: Node, track: Track) -> None:
    """Starts the step with all its attempts ahead of it."""
    clear(move, node, track)
    launch(move, node, track)


def clear(move: Move, node: Node, track: Track) -> None:
    """Forgets how far the step has come, but not what a restart needs."""
    call_off(move, node, track)
    track.stage, track.launch, track.reruns, track.failure, track.loss = Stage.IDLE, OWN, 0, None, None
    track.run, track.result, track.tentative = None, None, False


def pass_over(move: Move, node: Node, track: Track) -> None:
    """Counts the step as succeeded, on an operator's word."""
    clear(move, node, track)
    track.stage, track.result, track.memory = Stage.DONE, RunState.SUCC, None


def call_off(move: Move, node: Node, track: Track) -> None:
    """Drops the run that the step is about to start."""
    if track.stage is Stage.DELAY:
        move.emit(DropTimer(node.key))
    elif track.stage is Stage.PARKED and node.key in move.state.parked:
        move.state.parked.remove(node.key)


def launch(move: Move, node: Node, track: Track) -> None:
    if move.ask_to_start():
        track.stage = Stage.RUN
        move.state.runs += 1
        move.emit(_recovery_run(move, node, track) if track.launch.recovery else _own_run(move, node, track))
    else:
        track.stage = Stage.PARKED
        move.state.parked.append(node.key)


def _own_run(move: Move, node: Node, track: Track) -> StartRun:
    job, memory = job_of(move, node), track.memory
    if memory and job.recovery.reset_variables:
        memory = replace(memory, active={})
    context = RunContext(move.order.date, move.tries_at(node), move.state.return_code, memory)
    target = track.launch.pin or job.workstation or move.order.plan.workflow.workstation
    return StartRun(node.key, node.job, target, context, track.launch.avoid, first=move.state.start is not Start.DONE)


def _recovery_run(move: Move, node: Node, track: Track) -> StartRun:
    after, workflow = job_of(move, node).recovery.after, move.order.plan.workflow
    assert after
    context = RunContext(
        move.order.date, move.tries_at(node), move.state.return_code, None, node.job, track.code, after.workflow
    )
    usual = "" if after.workflow else workflow.jobs[after.job].workstation or workflow.workstation
    return StartRun(node.key, after.job, after.workstation or usual, context, recovery=True)


def run_ended(move: Move, node: Node, track: Track, ended: RunEnded) -> None:
    move.state.runs -= 1
    move.mark_started()
    move.after_run, track.loss, track.tentative = True, None, False
    if ended.state is RunState.LOST:
        track.loss = Loss(ended.run, track.launch, track.reruns)
    if not track.launch.recovery:
        _remember(move, node, track, ended)
    if ended.variables and ended.state is RunState.SUCC:
        move.order.variables.update(ended.variables)
        move.emit(SaveVariables())

    if ended.state is RunState.CANCELLED:
        launch(move, node, track)  # parks it: only a halted order has its runs stopped
    elif track.launch.recovery:
        _recovery_ended(move, node, track, ended)
    elif ended.state is RunState.SUCC:
        track.stage, track.failure = Stage.DONE, None
        _announce_success(move, node.job, job_of(move, node), ended, track.troubled)
        track.troubled = False
    else:
        _own_run_failed(move, node, track, ended)


def _remember(move: Move, node: Node, track: Track, ended: RunEnded) -> None:
    track.run, track.result, track.code, track.workstation = ended.run, ended.state, ended.code, ended.workstation
    track.memory = None if ended.state is RunState.SUCC else ended.memory
    move.state.return_code = NO_CODE if ended.code is None else ended.code
    restarts.step_ran(move.order, node)


def _announce_success(move: Move, name: str, job: Job, ended: RunEnded, troubled: bool = False) -> None:
    recovered = troubled or name in move.state.troubled
    move.state.troubled.discard(name)
    if job.notify:
        if ended.warning:
            move.emit(Raise("warning", ended.text or ended.what, name, ended.run))
        if recovered:
            move.emit(Raise("recovered", "Succeeded after a failure", name, ended.run))
        move.emit(Raise("success", "Succeeded", name, ended.run))


def _own_run_failed(move: Move, node: Node, track: Track, ended: RunEnded) -> None:
    recovery = job_of(move, node).recovery
    track.failure = _failure(node, node.job, PHASES[ended.state], ended)
    if node.stream:
        track.troubled = True
    else:
        move.state.troubled.add(node.job)
    action = recovery.on_machine_failure if ended.state is RunState.LOST else recovery.on_failure
    abended = ended.state is RunState.ABEND
    permanent = abended and recovery.only_codes is not None and ended.code not in recovery.only_codes
    reruns = action in ("restart", "failover")
    spent = reruns and (ended.state is RunState.FAIL or track.reruns >= recovery.attempts)
    if action == "disable" and not move.state.cancelled:
        move.emit(DisableWorkflow(node.job))

    if move.state.cancelled or permanent or spent:
        track.stage = Stage.FAILED
    elif abended and recovery.after:
        move.note(f"{describe(track.failure)}. The recovery job {recovery.after.job} follows.")
        track.launch = RECOVERY
        launch(move, node, track)
    elif reruns:
        _rerun(move, node, track, action, describe(track.failure))
    elif action == "continue":
        move.note(f"{describe(track.failure)}. The order continues.")
        track.stage = Stage.DONE
    else:
        track.stage = Stage.FAILED
    _announce_error(move, node, track, track.failure, job_of(move, node).notify)


def _recovery_ended(move: Move, node: Node, track: Track, ended: RunEnded) -> None:
    job = job_of(move, node)
    after, action = job.recovery.after, job.recovery.on_failure
    assert after
    helper = job if after.workflow else move.order.plan.workflow.jobs[after.job]
    if ended.state is not RunState.SUCC:
        phase = Phase.MACHINE if ended.state is RunState.LOST else Phase.RECOVERY
        track.failure = _failure(node, after.job, phase, ended)
        move.state.troubled.add(after.job)
        track.stage = Stage.DONE if action == "continue" and ended.state is RunState.ABEND else Stage.FAILED
        _announce_error(move, node, track, track.failure, helper.notify)
        return
    _announce_success(move, after.job, helper, ended)
    if action in ("restart", "failover") and not move.state.cancelled:
        _rerun(move, node, track, action, f"The recovery job {after.job} succeeded")
    else:
        track.stage = Stage.DONE


def _rerun(move: Move, node: Node, track: Track, action: str, cause: str) -> None:
    recovery = job_of(move, node).recovery
    track.reruns += 1
    track.launch = Launch(pin=track.workstation) if action == "restart" else Launch(avoid=track.workstation)
    move.note(f"{cause}. Rerun {track.reruns} of {recovery.attempts} {follows_in(recovery.every)}.")
    if recovery.every:
        track.stage = Stage.DELAY
        move.emit(StartTimer(node.key, recovery.every))
    else:
        launch(move, node, track)


def _failure(node: Node, job: str, phase: Phase, ended: RunEnded) -> Failure:
    return Failure(node.key, phase, ended.text or ended.what, job, ended.run, ended.code, ended.what)


def _announce_error(move: Move, node: Node, track: Track, failure: Failure, notify: bool) -> None:
    if notify:
        final = track.stage is Stage.FAILED and move.is_final(node, failure)
        move.emit(Raise("error", failure.text, failure.job, failure.run, final, failure))
