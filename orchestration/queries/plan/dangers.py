"""The deadlines that people must be warned of, and the orders on the way to them."""

from typing import NamedTuple

from django.conf import settings

from orchestration.forecast.outlooks import Blame, Goal, Reason, Threat

from .snapshots import Snapshot
from .view import View, show_span

SECONDS_SHOWN_WITHIN = 120


class Danger(NamedTuple):
    goal: Goal
    threat: Threat | None  # The forecast crosses the deadline.
    stopped: int | None = None  # Otherwise this entry must be resumed soon.

    @property
    def needs_a_person(self) -> bool:
        return not (self.threat and self.threat.may_be_averted)


def dangers_in(snapshot: Snapshot) -> list[Danger]:
    """Returns one for each deadline, the soonest first."""
    forecast = snapshot.forecast
    soon = forecast.made_at + settings.RESUME_WARNING_SECONDS
    found, to_resume = {threat.goal: Danger(threat.goal, threat) for threat in forecast.threats}, []
    for entry, outlook in enumerate(forecast.outlooks):
        if (slack := outlook.slack) and slack.resume_goal and slack.resume_by and slack.resume_by <= soon:
            to_resume.append((slack.resume_by, -entry, slack.resume_goal))  # A callee comes before its caller.
    for _, entry, goal in sorted(to_resume, key=lambda each: each[:2]):
        if goal.at > forecast.made_at and not (goal in found and found[goal].needs_a_person):
            found[goal] = Danger(goal, None, -entry)
    return sorted(found.values(), key=lambda danger: danger.goal.at)


def orders_on_the_way(snapshot: Snapshot, dangers: list[Danger]) -> dict[int, Goal]:
    """Returns the entries that have an order, each with the soonest of these deadlines that it leads to."""
    outlooks, reached = snapshot.forecast.outlooks, {}
    for danger in dangers:
        todo = [danger.goal.entry]
        while todo:
            if (entry := todo.pop()) not in reached:
                reached[entry] = danger.goal
                todo += outlooks[entry].waits_for
    return {entry: goal for entry, goal in reached.items() if outlooks[entry].order}


def describe(snapshot: Snapshot, danger: Danger) -> str:
    """Everybody who may see the workflow can read this text, so it names nothing of another team's."""
    goal, threat, outlooks = danger.goal, danger.threat, snapshot.forecast.outlooks
    workflow = outlooks[goal.entry].workflow
    view = View.of_teams(workflow, snapshot)
    is_close = threat is not None and threat.end - goal.at < SECONDS_SHOWN_WITHIN
    which = "the deadline of one of its steps" if goal.of_wait else "its deadline"
    deadline = f"{which}, {view.clock(goal.at, workflow, is_close)}"
    if threat:
        end = f"{'at' if threat.exact else 'no sooner than'} {view.clock(threat.end, workflow, is_close)}"
        expected = f"{'go on' if goal.of_wait else 'end'} {end}, {show_span(threat.end - goal.at)} after {deadline}"
        return f"At risk: {view.name(workflow)} is expected to {expected}. {_cause(view, threat.blame)}"
    assert danger.stopped is not None
    stopped = outlooks[danger.stopped]
    assert stopped.slack
    assert stopped.slack.resume_by
    is_own = stopped.blame and stopped.blame.reason in (Reason.FAILED, Reason.SUSPENDED)
    cause = _cause(view, stopped.blame if stopped.blame and is_own else Blame(Reason.FAILED, danger.stopped))
    resume_by = view.clock(stopped.slack.resume_by, workflow)
    return f"At risk: {view.name(workflow)} misses {deadline}, without a resume by {resume_by}. {cause}"


def _cause(view: View, blame: Blame) -> str:
    shown = view.blame(blame)
    return f"The cause: {shown.words}." if shown else "The cause lies outside its team."
