"""One reader's view of a forecast. Whatever lies in a workflow that the reader may not see is left out here."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Self, assert_never, overload
from zoneinfo import ZoneInfo

from orchestration.forecast import Outlook, Reason, outlooks
from orchestration.forecast.outlooks import Goal, Slack
from orchestration.principal import Principal
from orchestration.queries import visibility
from orchestration.wording import counted

from .rows import Blame, Cost, Deadline
from .snapshots import Snapshot

WITHOUT_DATE_WITHIN = 20 * 3600  # A time that is further from now is shown with its date.


@overload
def moment(seconds: float) -> datetime: ...
@overload
def moment(seconds: float | None) -> datetime | None: ...
def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(round(seconds, 3), UTC)


def show_span(seconds: float) -> str:
    """Returns text such as "90 minutes"."""
    unit, size = ("hour", 3600) if seconds >= 3 * 3600 else ("minute", 60) if seconds >= 90 else ("second", 1)
    return counted(max(round(seconds / size), 1), unit)


class View:
    def __init__(self, snapshot: Snapshot, sees: Callable[[int], bool]) -> None:
        self.snapshot, self.sees = snapshot, sees
        self.outlooks, self.now = snapshot.forecast.outlooks, snapshot.forecast.made_at

    @classmethod
    def of(cls, who: Principal, snapshot: Snapshot) -> Self:
        ids = visibility.visible_workflow_ids(who)
        return cls(snapshot, (lambda _: True) if ids is None else frozenset(ids).__contains__)

    @classmethod
    def of_teams(cls, workflow: int, snapshot: Snapshot) -> Self:
        """Sees only what everybody who sees this workflow may see. A text that is stored with it must keep to that."""
        teams = snapshot.headings[workflow].teams
        return cls(snapshot, lambda other: teams <= snapshot.headings[other].teams)

    def name(self, workflow: int) -> str:
        return self.snapshot.headings[workflow].name

    def sees_entry(self, entry: int) -> bool:
        return self.sees(self.outlooks[entry].workflow)

    def slack(self, outlook: Outlook) -> Slack | None:
        """A deadline that the reader may not see must not show through the times that are worked out from it."""
        for slack in (outlook.slack, outlook.team_slack):
            if slack and self.sees_entry(slack.goal.entry) and self.sees_entry((slack.resume_goal or slack.goal).entry):
                return slack
        return None

    def deadline(self, goal: Goal) -> Deadline:
        outlook = self.outlooks[goal.entry]
        return Deadline(self.name(outlook.workflow), moment(goal.at), outlook.order, goal.of_wait)

    def clock(self, seconds: float, workflow: int, with_seconds: bool = False) -> str:
        """Returns a time as the workflow's own clock shows it."""
        local = moment(seconds).astimezone(ZoneInfo(self.snapshot.headings[workflow].timezone))
        shown = f"{local:%H:%M:%S}" if with_seconds else f"{local:%H:%M}"
        return shown if abs(seconds - self.now) < WITHOUT_DATE_WITHIN else f"{shown} on {local.date()}"

    def blame(self, blame: outlooks.Blame | None) -> Blame | None:
        if blame is None or not self.sees_entry(blame.entry):
            return None
        outlook = self.outlooks[blame.entry]
        name = self.name(outlook.workflow)
        subject = f"order {outlook.order} of {name}" if outlook.order else name
        # A hold may be another team's, and its reason with it. The order's own page says what its reader may know.
        detail = "" if blame.reason is Reason.HOLD and self.snapshot.headings[outlook.workflow].teams else blame.detail
        words = f"{subject} {_what_is_wrong(blame, detail, outlook)}"
        return Blame(blame.reason, name, outlook.order, detail, blame.seconds, words)

    def cost(self, order: int, entry: int) -> Cost | None:
        """Returns None if nothing that the reader may see depends on the order."""
        outlook = self.outlooks[entry]
        if not (outlook.stopped and self.sees(outlook.workflow)):
            return None
        holds_up = sorted(self.name(each) for each in self.snapshot.workflows_held_up_by(entry) if self.sees(each))
        slack, name = self.slack(outlook), self.name(outlook.workflow)
        if slack and slack.resume_goal:
            words = self._resume_words(slack.resume_by, slack.resume_goal)
            return Cost(order, name, holds_up, moment(slack.resume_by), self.deadline(slack.resume_goal), words)
        return Cost(order, name, holds_up, None, None, "") if holds_up else None

    def _resume_words(self, resume_by: float | None, goal: Goal) -> str:
        workflow = self.outlooks[goal.entry].workflow
        name, at = self.name(workflow), self.clock(goal.at, workflow)
        if goal.at <= self.now:
            return f"{name} has missed {at}"
        if resume_by is None:
            return f"{name} is due at {at}"
        if resume_by < self.now:
            return f"Resume at once: {name} is expected to miss {at}"
        return f"Resume by {self.clock(resume_by, workflow)}, or {name} misses {at}"


def _what_is_wrong(blame: outlooks.Blame, detail: str, outlook: Outlook) -> str:
    span = show_span(blame.seconds)
    match blame.reason:
        case Reason.FAILED:
            return f"has failed at {detail}" if detail else "has failed"
        case Reason.SUSPENDED:
            return "is suspended"
        case Reason.MISSING if blame.seconds:
            return f"has no order for {outlook.date}, and is {span} later than usual"
        case Reason.MISSING:
            return f"has no order for {outlook.date} that can still succeed"
        case Reason.LATE_ARRIVAL:
            return f"waits for {detail}" + (f", which is {span} later than usual" if blame.seconds else "")
        case Reason.NO_WORKSTATION:
            return f"has no workstation in {detail}"
        case Reason.HOLD:
            return f"is held: {detail}" if detail else "is held"
        case Reason.OVERRUN:
            return f"takes {span} longer than usual for {detail}"
        case Reason.CLOSED:
            return f"waits {span} for {detail}, which is closed"
        case Reason.UNITS:
            return f"keeps others waiting {span} for {detail}"
        case Reason.SLOTS:
            return f"waits {span} for a slot of {detail}"
        case Reason.PLAN:
            return "needs more time than is left" if outlook.order else "starts too late for the work that follows"
        case _:
            assert_never(blame.reason)
