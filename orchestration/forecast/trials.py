"""Plays the night through again under other assumptions, to check a `resume_by` or a threat."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from math import inf

from msgspec.structs import replace

from orchestration.language.needs import HIGHEST_PRIORITY

from .linking import network_of
from .network import Network, Trial
from .night import Night
from .outlooks import Goal, Reason, Slack, Threat
from .simulation import simulate
from .slack import ROUNDING
from .tasks import Entry

MOST_TRIALS = 3
# A few seconds can decide who gets a slot or a unit first. So the end of a task that has queued is uncertain by this
# share of the time left.
DOUBT_OF_QUEUES = 0.1
MOST_TASKS = 5000  # The trials of a larger night leave out the workflows that lead to none of the deadlines at stake.

GoalKey = tuple[int, date, float, bool]  # It names a deadline in any network of the night.


def check_threats(network: Network, threats: list[Threat]) -> int:
    """Marks the threats that a higher priority may avert, so nobody is warned yet. Returns the trial's size."""
    if not (threats and network.has_queues):
        return 0
    night, workflows = _on_the_way(network, {threat.goal.entry for threat in threats})
    entries = (entry for workflow in workflows for entry in network.entries_of[workflow])
    trial = network
    if any(entry.priority < HIGHEST_PRIORITY and not entry.went_first for entry in entries):
        trial = network_of(night, Trial(going_first=workflows))
        simulate(trial)
    ends = {_key(trial, task.goal): task for task in trial.tasks if task.goal}
    for threat in threats:
        if task := ends.get(_key(network, threat.goal)):
            is_queueing = task.blame and task.blame.reason in (Reason.SLOTS, Reason.UNITS) and not task.assumes
            doubt = DOUBT_OF_QUEUES * (task.end - network.now) if is_queueing else 0
            threat.may_be_averted = task.end - doubt <= threat.goal.at + ROUNDING
    return 0 if trial is network else len(trial.tasks)


def _on_the_way(network: Network, entries: set[int]) -> tuple[Night, set[int]]:
    """Returns the night for a trial, and the workflows that lead to these entries."""
    reached = _reach(entries, lambda number: network.entries[number].outlook.waits_for)
    workflows = {network.entries[number].workflow.id for number in reached}
    return network.night if len(network.tasks) <= MOST_TASKS else _narrowed(network.night, workflows), workflows


def check_resume_times(network: Network) -> int:
    """Makes a `resume_by` earlier where its trial misses a deadline. Returns how many tasks the trials had.

    The backward pass knows what follows what, but not that the orders on the way will queue for slots and units.
    """
    stopped = [each for each in network.entries if each.stops and _is_ahead(each.outlook.slack, network.now)]
    if not stopped:
        return 0
    goals = _goals_after(network, stopped)
    night, workflows = _on_the_way(network, {goal.entry for found in goals.values() for goal in found})
    unsettled, size = stopped, 0
    for _ in range(MOST_TRIALS):
        if not unsettled:
            break
        trial = network_of(night, Trial(_resume_times(stopped), workflows))
        simulate(trial)
        size += len(trial.tasks)
        unsettled = _move_earlier(network, unsettled, goals, _lateness(trial))
    return size


def _is_ahead(slack: Slack | None, now: float) -> bool:
    return bool(slack and slack.resume_by and slack.resume_by > now)


def _goals_after(network: Network, stopped: list[Entry]) -> dict[Entry, list[Goal]]:
    """Returns the deadlines after each entry, apart from those that are missed even if it is resumed now."""
    held_up = defaultdict(list)
    for entry in network.entries:
        for number in entry.outlook.waits_for:
            held_up[number].append(entry.number)
    found = {}
    for entry in stopped:
        ends = (network.entries[number].end for number in _reach({entry.number}, held_up.__getitem__))
        found[entry] = [end.goal for end in ends if end.goal and end.end <= end.goal.at + ROUNDING]
        if (slack := entry.outlook.slack) and slack.resume_goal:
            found[entry].append(slack.resume_goal)
    return found


def _reach(first: set[int], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    reached, todo = set(first), list(first)
    while todo:
        new = set(neighbours(todo.pop())) - reached
        reached |= new
        todo += new
    return reached


def _narrowed(night: Night, workflows: set[int]) -> Night:
    """Returns the night of these workflows alone. Other orders with units stay, since no priority takes those away."""
    return replace(
        night,
        workflows={name: each for name, each in night.workflows.items() if each.id in workflows},
        orders=[each for each in night.orders if each.workflow.id in workflows or each.state.units],
        starts=[each for each in night.starts if each.workflow.id in workflows],
        expected=[each for each in night.expected if each[0].id in workflows],
    )


def _resume_times(stopped: list[Entry]) -> dict[int, float]:
    times: dict[int, float] = {}
    for entry in stopped:
        assert entry.outlook.slack
        for order in entry.outlook.stopped:
            times[order] = min(times.get(order, inf), entry.outlook.slack.resume_by or 0)
    return times


def _key(network: Network, goal: Goal) -> GoalKey:
    entry = network.entries[goal.entry]
    return entry.workflow.id, entry.date, goal.at, goal.of_wait


def _lateness(network: Network) -> dict[GoalKey, float]:
    late = (task for task in network.tasks if task.goal and task.goal.at + ROUNDING < task.end < inf)
    return {_key(network, task.goal): task.end - task.goal.at for task in late if task.goal}


def _move_earlier(
    network: Network, stopped: list[Entry], goals: dict[Entry, list[Goal]], lateness: dict[GoalKey, float]
) -> list[Entry]:
    """Returns the entries that need another trial."""
    unsettled = []
    for entry in stopped:
        slack, outlook = entry.outlook.slack, entry.outlook
        assert slack
        assert slack.resume_by
        late_by, worst = max(
            ((lateness.get(_key(network, goal), 0), goal) for goal in goals[entry]), key=lambda x: x[0]
        )
        if late_by:
            slack.resume_by, slack.resume_goal = max(slack.resume_by - late_by, network.now), worst
            if outlook.team_slack and outlook.team_slack.resume_goal == worst and outlook.team_slack.resume_by:
                outlook.team_slack.resume_by = min(outlook.team_slack.resume_by, slack.resume_by)
            unsettled.append(entry)
    return unsettled
