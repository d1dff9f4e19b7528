"""The backward pass. From each deadline it works out how late the tasks before it may start."""

from collections.abc import Sequence
from math import inf

from .network import Network
from .outlooks import Goal, Risk, Slack
from .tasks import Doubt, Entry, Pause, Task

ROUNDING = 0.001  # An order that ends exactly at its deadline is on time.


def slack_of_entries(network: Network, ended: Sequence[Task], within_teams: bool = False) -> list[Slack | None]:
    """With `within_teams`, a task heeds only the followers that all of its workflow's teams may see."""
    now, teams = network.now, [entry.workflow.teams for entry in network.entries]
    tightest: list[Task | None] = [None] * len(teams)
    for task in reversed(ended):
        goal, known = task.goal, True
        latest = goal.at if goal else inf
        for follower in task.followers:
            other = follower.latest_goal
            if other is None or (within_teams and not teams[task.entry] <= teams[follower.entry]):
                continue
            # A deadline that has passed counts only where no other is left to meet.
            if goal is None or (other.at <= now, follower.latest) < (goal.at <= now, latest):
                goal, latest, known = other, follower.latest, follower.latest_known
        task.latest_goal = goal
        if goal:
            task.latest, task.latest_known = latest - task.seconds, known and task.doubt is not Doubt.DURATION
            if task.pauses:
                task.latest = _outside(task.pauses, task.latest)
            other_task = tightest[task.entry]
            if other_task is None or _urgency(task, now) < _urgency(other_task, now):
                tightest[task.entry] = task
    return [_slack(entry, least, now) if (least := tightest[entry.number]) else None for entry in network.entries]


def _urgency(task: Task, now: float) -> tuple[bool, float]:
    assert task.latest_goal
    return task.latest_goal.at <= now, task.latest - task.start


def _outside(pauses: Sequence[Pause], moment: float) -> float:
    """Returns the last moment up to this one at which a task can start. A hold without an end is left to a person."""
    for pause in reversed(pauses):
        if pause.begin <= moment < pause.end < inf:
            moment = pause.begin - ROUNDING
    return moment


def _slack(entry: Entry, tightest: Task, now: float) -> Slack:
    goal, own = tightest.latest_goal, entry.outlook.deadline
    assert goal
    risk = Risk.AT_RISK if tightest.latest < tightest.start - ROUNDING else Risk.ON_TIME
    slack = Slack(goal, Risk.LATE if goal.at <= now or (own is not None and own <= now) else risk)
    if not entry.has_started and entry.begin.latest_goal and entry.begin.latest_known:
        slack.latest_start = entry.begin.latest
    if stops := [(_is_past(each.latest_goal, now), each.latest, each) for each in entry.stops if each.latest_goal]:
        *_, first = min(stops, key=lambda stop: stop[:2])
        slack.resume_goal, slack.resume_by = first.latest_goal, first.latest if first.latest_known else None
    return slack


def _is_past(goal: Goal | None, now: float) -> bool:
    return goal is not None and goal.at <= now
