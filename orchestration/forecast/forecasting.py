"""Runs the passes, and reads the forecast off the network."""

from math import inf

from .linking import network_of
from .network import Network, Trial
from .night import Night
from .outlooks import Blame, Forecast, Goal, Reason, Risk, Slack, Threat
from .simulation import simulate
from .slack import ROUNDING, slack_of_entries
from .tasks import Doubt, Entry, Task
from .trials import check_resume_times, check_threats


def forecast(night: Night) -> Forecast:
    network = network_of(night, Trial())
    ended = simulate(network)
    with_goals = [task for task in ended if task.goal]
    if with_goals:
        _add_slack(network, ended)
    for entry in network.entries:
        _add_times(entry)
    threats = [threat for task in with_goals if (threat := _threat_at(task, night.now))]
    size = len(network.tasks) + check_threats(network, threats) + check_resume_times(network)
    return Forecast(night.now, [entry.outlook for entry in network.entries], threats, size)


def _add_slack(network: Network, ended: list[Task]) -> None:
    for entry, slack in zip(network.entries, slack_of_entries(network, ended), strict=True):
        entry.outlook.slack = slack
    if any(entry.workflow.teams for entry in network.entries):
        for entry, slack in zip(network.entries, slack_of_entries(network, ended, within_teams=True), strict=True):
            entry.outlook.team_slack = slack


def _add_times(entry: Entry) -> None:
    outlook, end = entry.outlook, entry.end
    if end.start == inf:
        return  # It waits for something that waits for it.
    first = min(entry.jobs, key=_start_of) if entry.jobs else end
    outlook.start = None if first.doubt_before else first.start
    outlook.end = None if end.doubt_after else end.end
    if end.doubt_after is Doubt.ARRIVAL:
        outlook.earliest = first.start, end.end
    outlook.at_best = end.assumes is not None
    if entry.relative_deadline and not entry.begin.doubt_after:
        outlook.deadline = entry.begin.start + entry.relative_deadline
        risk = Risk.AT_RISK if end.end > outlook.deadline + ROUNDING else Risk.ON_TIME
        own = Slack(Goal(entry.number, outlook.deadline), risk)
        outlook.slack, outlook.team_slack = outlook.slack or own, outlook.team_slack or own
    in_danger = outlook.deadline is not None and end.end > outlook.deadline + ROUNDING
    outlook.blame = _blame_for(end) if in_danger else end.assumes or end.blame


def _start_of(task: Task) -> float:
    return task.start


def _blame_for(task: Task) -> Blame:
    return task.blame or Blame(Reason.PLAN, task.entry if task.origin < 0 else task.origin)


def _threat_at(task: Task, now: float) -> Threat | None:
    assert task.goal
    if task.goal.at <= now or task.end <= task.goal.at + ROUNDING:
        return None
    return Threat(task.goal, task.end, not (task.doubt_after or task.assumes), _blame_for(task))
