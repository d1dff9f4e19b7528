"""Turns FOLLOWS into `follows` within a stream, and into waits for other workflows."""

from typing import Any

from orchestration.language.streams import END_STATES

from .jobs import written_codes
from .model import Follows, Name
from .return_codes import codes_for
from .settings import DAY
from .workflow import Member, Workflow


class Predecessors:
    def __init__(self, workflows: dict[tuple[str, str], Workflow]) -> None:
        self._workflows = workflows

    def resolve(self, workflow: Workflow, member: Member | None) -> tuple[list[Any], list[dict[str, Any]]]:
        """Returns the `follows` and the conditions of a job or, without `member`, of the whole stream."""
        internal: dict[str, Any] = {}
        external: list[dict[str, Any]] = []
        at = member.keys if member else None
        for follows in member.statement.follows if member else workflow.stream.follows:
            stream_name, has_dot, job = follows.target.partition(".")
            name = Name.parse(stream_name)
            target = self._workflows.get(name.on(workflow.stream.name.workstation).key)
            matching = follows.matching or workflow.stream.matching or workflow.day.settings.matching
            is_own = target is workflow and follows.matching != "PREVIOUS"
            leader = member and workflow.member(Name("", job) if has_dot else name) if is_own or not has_dot else None
            if leader:
                dependency = self._within_stream(workflow, leader, follows, at)
                if internal.setdefault(leader.name, dependency) != dependency:
                    workflow.draft.todo(follows.place, f"Only the first FOLLOWS {follows.target} is used.", at)
            elif "::" in follows.target or not target:
                message = f"FOLLOWS {follows.target} is left out, since that is not in the input."
                workflow.draft.todo(follows.place, message, at)
            elif condition := self._on_other_stream(workflow, target, job, matching, follows, at):
                external += [condition] * (condition not in external)
        return list(internal.values()), external

    @staticmethod
    def _within_stream(workflow: Workflow, leader: Member, follows: Follows, at: object) -> Any:
        if not follows.conditions:
            return leader.name
        if all(word.lower() in END_STATES for word in follows.conditions):
            states = list(dict.fromkeys(word.lower() for word in follows.conditions))
            return {"job": leader.name, "if": states[0] if len(states) == 1 else states}
        definition = workflow.jobs.definitions.get(leader.name)
        named = dict([*definition.success_conditions, *definition.other_conditions]) if definition else {}
        codes = [codes_for(named.get(word, "")) for word in follows.conditions]
        if all(codes):
            return {"job": leader.name, "return_codes": written_codes({code for each in codes for code in each or ()})}
        message = f"IF {' | '.join(follows.conditions)} is left out. A condition can be end states, or return codes."
        workflow.draft.todo(follows.place, message, at)
        return leader.name

    def _on_other_stream(
        self, workflow: Workflow, target: Workflow, job: str, matching: str, follows: Follows, at: object
    ) -> dict[str, Any] | None:
        draft, place = workflow.draft, follows.place
        leader = None if job in ("", "@") else target.member(Name("", job))
        if job not in ("", "@") and not leader:
            draft.todo(place, f"FOLLOWS {follows.target} is left out, since that stream has no such job.", at)
            return None
        if target.stream.is_draft:
            draft.note(place, f"FOLLOWS {follows.target} is left out, since HCL plans no stream that is a DRAFT.")
            return None
        if follows.conditions:
            message = f"The IF of FOLLOWS {follows.target} is left out. A wait for another workflow is for its success."
            draft.todo(place, message, at)
        if matching == "INTERVAL":
            draft.todo(place, f"FOLLOWS {follows.target} waits for the same day, and not for its interval.", at)
        target.is_followed |= not leader
        condition: dict[str, Any] = {
            "workflow": target.draft.name,
            "job": leader and self._job_to_await(target, leader),
        }
        if target is workflow:
            return condition | {"date": "before"}
        if not target.starts.by_scheduled_time:
            draft.note(place, f"{target.draft.name} has no schedule. This waits for its last order, if it has had one.")
            return condition | {"date": "before"}
        if matching == "PREVIOUS":
            return condition | self._closest_preceding(workflow, target, follows, at)
        if len(target.starts.by_scheduled_time) > 1:
            draft.note(place, f"{target.draft.name} may start more than once a day. This waits for its newest order.")
        # HCL drops a dependency on a stream that is not in the day's plan.
        return condition | {"if_not_planned": None if target.starts.is_daily else "pass"}

    @staticmethod
    def _job_to_await(target: Workflow, leader: Member) -> str:
        """A wait for a job is for its success. If the job can be got past without one, it is for a job behind it."""
        definition, until = target.jobs.definitions.get(leader.name), leader.statement.until
        if not ((definition and definition.lets_followers_go_on) or (until and until.action == "CANC")):
            return leader.name
        if not leader.marker:
            leader.marker = target.jobs.add_marker(leader.name)
            target.markers[leader.marker] = {"follows": leader.name}
            message = f"The job {leader.marker} is added, for the workflows that go on however {leader.name} has ended."
            if target.stream.until or any(cycle.until for cycle in target.stream.cycles):
                message += " Like any job, it does not start after its stream's UNTIL."
            target.draft.note(leader.statement.place, message)
            target.draft.comment(message, target.draft.body["jobs"][leader.marker])
        return leader.marker

    @staticmethod
    def _closest_preceding(workflow: Workflow, target: Workflow, follows: Follows, at: object) -> dict[str, Any]:
        """HCL takes the last instance whose scheduled time is not after ours. `before` goes by the real starts."""
        ours, theirs = workflow.starts.by_scheduled_time, target.starts.by_scheduled_time
        has_schedtime = any(scheduled != start for each in (ours, theirs) for scheduled, start in each.items())
        has_tie = not {start % DAY for start in ours.values()}.isdisjoint(start % DAY for start in theirs.values())
        is_same_zone = workflow.day.zone == target.day.zone
        if not ours or not (has_schedtime or (has_tie and is_same_zone)):
            return {"date": "before"}
        if is_same_zone and len(ours) * len(theirs) <= DAY:
            # Each pair has the days from our date to that of the instance that HCL takes, and that `before` takes.
            days = {((our - their) // DAY, (ours[our] - theirs[their] - 1) // DAY) for our in ours for their in theirs}
            wanted = {by_schedule for by_schedule, _ in days}
            if all(by_schedule == by_start for by_schedule, by_start in days):
                return {"date": "before"}
            if wanted == {0}:
                return {"date": None if target.starts.is_daily else "latest"}
            if wanted == {-1} and target.starts.is_daily:
                return {"date": "previous"}
        message = f"FOLLOWS {follows.target} waits for its last start before this one, which HCL may not have chosen."
        workflow.draft.todo(follows.place, message, at)
        return {"date": "before"}
