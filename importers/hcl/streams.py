"""Turns each job stream into a workflow."""

from dataclasses import replace
from datetime import date
from itertools import pairwise
from math import ceil
from typing import Any

from orchestration.language.needs import USUAL_PRIORITY

from ..conversion import Conversion, Draft
from ..names import path_name
from .builder import GO, HI
from .calendars import Calendars
from .export import Export
from .follows import Predecessors
from .jobs import JobWriter
from .model import Job, Name, Stream
from .schedules import IF_LATE, ScheduleWriter, report_remarks
from .settings import ProductionDay, Settings, show_minutes
from .variables import VariableWriter
from .waits import Resources, approval, file_conditions
from .workflow import Member, Workflow

_USUAL_PRIORITY_IN_HCL = 10
# The keys of a workflow are written in this sequence.
_KEYS = (
    "description",
    "enabled",
    "workstation",
    "shell",
    "calendar",
    "schedule",
    "latest_start",
    "if_late",
    "deadline",
    "priority",
    "serial",
    "variables",
    "jobs",
    "steps",
)


def convert(export: Export, settings: Settings, conversion: Conversion) -> None:
    _Converter(export, settings, conversion).convert()


def priority_for(theirs: int | None) -> int | None:
    """Keeps the sequence, and maps HCL's default to ours. Above it there is less room, so neighbours can merge."""
    if not theirs or theirs == _USUAL_PRIORITY_IN_HCL:
        return None
    if theirs >= HI:
        return 99 if theirs == GO else 98
    above = theirs - _USUAL_PRIORITY_IN_HCL
    return USUAL_PRIORITY + (above if above < 0 else ceil(above * 47 / 89))


class _Converter:
    def __init__(self, export: Export, settings: Settings, conversion: Conversion) -> None:
        self._export, self._settings, self._conversion = export, settings, conversion
        self._calendars, self._resources = Calendars(export, settings, conversion), Resources(export, conversion)
        self._newest: dict[tuple[str, str], Workflow] = {}
        self._predecessors = Predecessors(self._newest)
        self._priorities: dict[int | None, int] = {}  # This has the first of HCL's that became each of ours.

    def convert(self) -> None:
        workflows = []
        for key, versions in self._conversion.track("Converting", list(self._export.streams.items())):
            workflows += self._begin_versions([versions[day] for day in sorted(versions)])
            self._newest[key] = workflows[-1]
        used = {id(job) for each in workflows for job in each.jobs.used}
        used |= {id(job) for each in workflows for job in each.stream.jobs}
        workflows += [self._of_lone_job(job) for job in self._export.jobs.values() if id(job) not in used]
        # What a stream follows is resolved once all have their names, and can add to the stream that is followed.
        waits = {each: self._add_dependencies(each) for each in self._conversion.track("Linking", workflows)}
        for workflow in workflows:
            self._add_steps(workflow, waits[workflow])
        self._note_assumptions([each for each in workflows if each.starts.by_scheduled_time])

    def _begin_versions(self, versions: list[Stream]) -> list[Workflow]:
        """A stream can have several definitions, each valid until the next. The newest gets the stream's name."""
        name, workflows = self._name_of(versions[-1].name), []
        for stream, next_one in pairwise(versions):
            valid_to = min(stream.valid_to or date.max, next_one.valid_from or date.max)
            workflow = self._begin(replace(stream, valid_to=valid_to), f"{name}-before-{valid_to}")
            message = f"This version of {stream.name} is a workflow of its own. Other streams follow only the newest."
            is_over = valid_to <= date.today()  # noqa: DTZ011 (A day more or less makes no difference.)
            (workflow.draft.note if is_over else workflow.draft.todo)(stream.place, message)
            workflows.append(workflow)
        return [*workflows, self._begin(versions[-1], name)]

    def _of_lone_job(self, job: Job) -> Workflow:
        stream = Stream(place=job.place, name=job.name, jobs=[job], excerpt=job.excerpt)
        workflow = self._begin(stream, self._name_of(Name(job.name.workstation, f"jobs/{job.name.name}")))
        workflow.draft.note(job.place, "A job that is in no stream gets a workflow of its own, without a schedule.")
        return workflow

    def _name_of(self, name: Name) -> str:
        return f"{self._export.spelling_of(name.workstation)}/{name.name}".strip("/")

    def _begin(self, stream: Stream, name: str) -> Workflow:
        """Writes all that does not depend on other streams."""
        export, conversion, workstation = self._export, self._conversion, stream.name.workstation
        draft = conversion.add("workflow", name, stream.place, stream.excerpt)
        day = ProductionDay(self._settings, self._zone_of(stream, draft), draft)
        draft.body |= dict.fromkeys(_KEYS) | {"variables": {}, "jobs": {}}
        draft.body |= {
            "description": stream.description,
            "workstation": path_name(export.spelling_of(workstation)) if workstation else None,
            "shell": "/bin/sh" if stream.jobs else None,
            "calendar": self._calendars.production_days(day.zone, stream.place),
            "priority": self._priority(stream, draft),
            "serial": True if stream.on_overlap == "ENQUEUE" else None,
        }
        for comment in stream.comments:
            draft.comment(comment)
        report_remarks(stream, draft)
        self._report_state(stream, draft)
        starts = ScheduleWriter(stream, draft, day, export, self._calendars).write()
        variables = VariableWriter(stream, draft, export, conversion)
        jobs = JobWriter(workstation, draft, variables, export, conversion)
        workflow = Workflow(stream, draft, day, starts, variables, jobs)
        for statement in stream.jobs:
            workflow.add_member(statement)
        jobs.add_recovery()
        return workflow

    def _zone_of(self, stream: Stream, draft: Draft) -> str:
        times = [stream.at, stream.schedtime, *(cycle.at for cycle in stream.cycles)]
        workstation = self._export.workstations.get(stream.name.key[0])
        names = [stream.zone, *(time.zone for time in times if time), workstation.zone if workstation else None]
        zone = self._settings.zone(next(filter(None, names), None), draft, stream.place)
        if zone != self._settings.timezone:
            draft.note(stream.place, "Its production day is taken to begin at the start of day in its own time zone.")
        return zone

    def _report_state(self, stream: Stream, draft: Draft) -> None:
        workstation = self._export.workstations.get(stream.name.key[0])
        if stream.is_draft or (workstation and workstation.is_ignored):
            draft.body["enabled"] = False
            why = "It is a DRAFT" if stream.is_draft else "Its workstation has IGNORE"
            draft.note(stream.place, f"{why}, so it is disabled here too.")
        if workstation and workstation.is_class:
            draft.todo(stream.place, f"It runs once, and not on each member of the class {workstation.name}.")
        if stream.on_overlap == "DONOTSTART":
            draft.note(stream.place, "Unlike DONOTSTART, `overlap: skip` gives the last order no four more minutes.")

    def _priority(self, part: Stream | Job, draft: Draft) -> int | None:
        ours = priority_for(part.priority)
        if ours and part.priority and (other := self._priorities.setdefault(ours, part.priority)) != part.priority:
            draft.note(part.place, f"PRIORITY {part.priority} and PRIORITY {other} both become {ours}.")
        return ours

    def _add_dependencies(self, workflow: Workflow) -> list[dict[str, Any]]:
        """Gives each job its keys, and returns the conditions that the whole stream waits for."""
        for member in workflow.members:
            statement, keys, draft = member.statement, member.keys, workflow.draft
            follows, conditions = self._predecessors.resolve(workflow, member)
            conditions += file_conditions(workflow, statement, self._export, self._conversion)
            if statement.at and (offset := workflow.day.offset(statement.at)):
                conditions.append({"time": workflow.day.clock_time(offset)})
            keys |= {"follows": _one_or_list(follows), "wait": _one_or_list(conditions)}
            keys |= approval(workflow, statement, self._export, keys) | self._times_of(workflow, member)
            keys["priority"] = self._priority(statement, draft)
            if keys["priority"] and draft.body["priority"]:
                draft.note(statement.place, "A job's priority counts in place of its stream's, and not within it.")
            draft.body["jobs"][member.name]["needs"] = self._resources.needs(workflow, statement)
            if not statement.is_definition:
                report_remarks(statement, draft, keys)
                for comment in filter(None, [statement.description, *statement.comments]):
                    draft.comment(comment, keys)
        _, conditions = self._predecessors.resolve(workflow, None)
        if workflow.stream.at and not workflow.starts.by_scheduled_time:
            conditions.append({"time": workflow.day.clock_time(workflow.day.offset(workflow.stream.at))})
        return conditions + file_conditions(workflow, workflow.stream, self._export, self._conversion)

    def _times_of(self, workflow: Workflow, member: Member) -> dict[str, Any]:
        statement, day, draft = member.statement, workflow.day, workflow.draft
        at, until, deadline = statement.at, statement.until, statement.deadline
        workstation = self._export.workstations.get(statement.name.key[0])
        if workstation and workstation.zone and not workflow.stream.zone:
            for time in (each for each in (at, until and until.time, deadline) if each and not each.zone):
                day.offset(replace(time, zone=workstation.zone))  # This reports a zone that differs.
        start = max(day.offset(at) if at else 0, min(workflow.starts.by_scheduled_time.values(), default=0))
        if until and day.offset(until.time) <= start:
            draft.todo(until.time.place, "This UNTIL is not after the job's start, so the job never runs.", member.keys)
        if statement.every and not until and not workflow.stream.until:
            draft.note(statement.place, "Without UNTIL, the repeats of EVERY end with the production day.")
        if statement.schedtime or statement.every_end:
            draft.todo(statement.place, "A job's SCHEDTIME or EVERYENDTIME is left out.", member.keys)
        return {
            "repeat_every": statement.every and show_minutes(statement.every),
            "latest_start": until and day.clock_time(day.offset(until.time)),
            "if_late": IF_LATE[until.action] if until and until.action != "SUPPR" else None,
            "finish_by": deadline and day.clock_time(day.offset(deadline)),
        }

    def _add_steps(self, workflow: Workflow, conditions: list[dict[str, Any]]) -> None:
        stream, draft = workflow.stream, workflow.draft
        before = [self._wait_step(workflow, conditions), approval(workflow, stream, self._export, None)]
        members = {member.name: member.keys for member in workflow.members} | workflow.markers
        _hold_up_followers_of_suppressed_jobs(workflow, members)
        steps: list[Any] = [{"stream": members, "max_parallel": stream.limit or None}]
        if not members:
            steps = [{"finish": "successful"}]
        elif len(members) == 1 and not any(workflow.members[0].keys.values()):
            steps = list(members)
        if needs := self._resources.needs(workflow, stream):
            steps = [{"needs": needs, "steps": steps}]
        draft.body["steps"] = [*filter(None, before), *steps]
        workflow.variables.write(workflow.starts.tables)

    @staticmethod
    def _wait_step(workflow: Workflow, conditions: list[dict[str, Any]]) -> dict[str, Any]:
        step: dict[str, Any] = {"wait": _one_or_list(conditions)} if conditions else {}
        if not (until := workflow.starts.ready_by):
            return step
        stream, time = workflow.stream, workflow.day.clock_time(workflow.day.offset(until.time))
        if stream.prompts or stream.needs:
            workflow.draft.todo(until.time.place, "JSUNTIL does not limit the wait for the stream's PROMPT or NEEDS.")
        if not conditions:
            workflow.draft.note(until.time.place, "JSUNTIL is left out, since the stream follows nothing.")
            return step
        if until.action == "CONT":
            return step | {"deadline": time}
        outcome = "successful" if until.action == "CANC" else "failed"
        return {"try": [step | {"timeout": time}], "catch": [{"finish": outcome, "message": f"Not ready by {time}"}]}

    def _note_assumptions(self, scheduled: list[Workflow]) -> None:
        """Says once what the export does not show."""
        note, settings = self._conversion.note, self._settings
        for place in [each.stream.place for each in scheduled[:1]]:
            start = "{:02}{:02}".format(*divmod(settings.start_of_day, 60))
            note(place, f"The production day is taken to begin at {start} (--start-of-day; see `optman show sd`).")
            note(place, "Jobs get neither HCL's UNISON variables nor what jobmanrc sets. Check scripts that use them.")
        for workflow in scheduled:
            if not workflow.stream.carries_forward:
                note(workflow.stream.place, "All orders stay open past their day, with or without CARRYFORWARD.")
                break
        streams = (each.stream for each in scheduled if not each.stream.matching)
        follows = (each for stream in streams for part in (stream, *stream.jobs) for each in part.follows)
        if first := next((each for each in follows if "." in each.target and not each.matching), None):
            note(first.place, f"A FOLLOWS that names no matching is taken as {settings.matching} (--matching).")


def _hold_up_followers_of_suppressed_jobs(workflow: Workflow, members: dict[str, dict[str, Any]]) -> None:
    """In HCL, a job that misses its UNTIL holds up its followers whatever its recovery, and so its stream too."""
    may_be_suppressed = {
        each.name for each in workflow.members if each.statement.until and each.statement.until.action == "SUPPR"
    }
    for name, keys in members.items():
        follows = list(keys["follows"]) if isinstance(keys["follows"], list) else [keys["follows"]]
        for place, leader in enumerate(follows):
            if not (isinstance(leader, str) and leader in may_be_suppressed):
                continue
            if workflow.is_followed and name not in workflow.markers:
                members[leader]["if_late"] = "fail"  # The order must not succeed, or those that follow it would start.
            elif (workflow.draft.body["jobs"][leader].get("recovery") or "").startswith("continue"):
                follows[place] = {"job": leader, "if": ["succ", "abend"]}
        keys["follows"] = _one_or_list(follows)


def _one_or_list(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items
