"""Puts a workflow together from its own entry, its schedules and its file order sources."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from importers.conversion import Conversion, Draft
from importers.sources import Unreadable

from .admission import ticks_of
from .calendars import Calendars
from .file_orders import FILE_VARIABLE, trigger_of
from .instructions import Instructions
from .inventory import Entry
from .jobs import Jobs, UsedJob
from .links import Links
from .nodes import Node, todo_for_unknown_keys
from .schedule_days import DayPicker
from .schedules import Cycle, Schedules, zone_of
from .variables import Variables

_KEYS = ("description", "workstation", "shell", "variables", "max_parallel", "schedule", "trigger", "jobs", "steps")


@dataclass
class WorkflowReader:
    entry: Entry
    draft: Draft
    links: Links
    calendars: Calendars
    picker: DayPicker
    conversion: Conversion

    def read(self) -> None:
        """A workflow that cannot be read is kept without steps, because others may name it."""
        try:
            self._read()
        except Unreadable as error:
            self.draft.body, self.draft.comments, self.draft.remarks = {}, [], []
            self.draft.todo(error.place, f"The workflow cannot be read. {error.message}")

    def _read(self) -> None:
        entry, draft, links, root = self.entry, self.draft, self.links, self.entry.root
        # Without a #! line, JS7's agent leaves a script to /bin/sh, which goes on after a command has failed.
        draft.body |= dict.fromkeys(_KEYS) | {"description": root.text("title"), "shell": "/bin/sh"}
        root.pass_over("timeZone", "calendarPath")
        variables = Variables(entry, draft, links.inventory, self.conversion)
        variables.declare(root.child("orderPreparation", "orderRequirements"))
        variables.add_undeclared(links.added_with.get(entry.name, []))
        jobs = Jobs(entry, draft, variables, links.inventory, self.conversion)
        block, cycle = self._without_cycle(root, variables)
        schedules = Schedules(draft, variables, self.calendars, self.picker, self.conversion)
        for schedule in links.schedules[entry.name]:
            schedules.add(schedule, cycle)
        triggers = self._triggers(variables)
        if triggers or schedules.starts_a_day > 1 or entry.name in links.added_with:
            links.with_many_orders.add(draft)
        if cycle and (triggers or entry.name in links.added_with or not schedules.entries):
            draft.todo(root.place, "The repeats of a Cycle come from a schedule here. Any other order runs once.")
        steps = Instructions(draft, variables, jobs, links, self.conversion).steps_of(block)
        draft.body |= {"variables": variables.definitions, "schedule": schedules.entries, "trigger": triggers}
        draft.body |= {"jobs": jobs.definitions, "steps": steps}
        self._limit_jobs(list(jobs.used.values()), variables)
        self._share_workstation([*jobs.definitions.values(), *triggers])
        jobs.note_unused()
        todo_for_unknown_keys(root, draft)
        others = [*links.schedules[entry.name], *links.file_order_sources[entry.name]]
        draft.excerpt += "".join(f"\n\n// {each.source.name}\n{each.source.text}" for each in others)

    def _without_cycle(self, root: Node, variables: Variables) -> tuple[Node, Cycle | None]:
        """Returns the block that an order goes through, and the Cycle that stood around all of it."""
        nodes = [node for node in root.children("instructions") if node.text("TYPE") != "ImplicitEnd"]
        if [node.text("TYPE") for node in nodes] != ["Cycle"]:
            return root, None
        (node,) = nodes
        node.pass_over("label")
        with variables.translating("The Cycle", node.place):
            cycle = Cycle(ticks_of(node), zone_of(root))
            message = "Each repeat of the Cycle is an order of the schedule, and begins with its own variables."
            self.draft.note(node.place, message)
            return node.child("cycleWorkflow"), cycle
        return node.child("cycleWorkflow"), None

    def _triggers(self, variables: Variables) -> list[dict[str, Any]]:
        triggers: dict[tuple[str, str], dict[str, Any]] = {}
        for source in self.links.file_order_sources[self.entry.name]:
            variables.add_undeclared([FILE_VARIABLE])
            with variables.translating(f"The file order source {source.name}", source.root.place):
                trigger = trigger_of(source, self.draft, variables, self.conversion)
                # A workflow can have only one trigger for a glob.
                if (first := triggers.setdefault((trigger["file"], trigger["workstation"]), trigger)) is not trigger:
                    patterns = [first["name_matches"], trigger["name_matches"]]
                    first["name_matches"] = "|".join(f"(?:{each})" for each in patterns) if all(patterns) else None
        return list(triggers.values())

    def _limit_jobs(self, jobs: list[UsedJob], variables: Variables) -> None:
        """JS7 limits how many runs of each job there are at once. A resource does the same.

        Most workflows never have two orders at once. They get `max_parallel` instead of a resource for each job.
        """
        others = [job for job in jobs if not (job.admission or job.is_in_a_loop or len(job.branches) > 1)]
        limits = {job.parallelism for job in others}
        is_enough = len(limits) == 1 and (len(jobs) == 1 or not self.links.has_many_orders(self.draft))
        if is_enough:
            self.draft.body["max_parallel"] = limits.pop()
            if len(jobs) > 1:
                message = "max_parallel stands for the jobs' parallelism. It limits whole orders, and not each job."
                self.draft.note(self.entry.root.place, message)
        for job in jobs:
            if not (is_enough and job in others):
                with variables.translating(f"The admission time of the job {job.name}", job.node.place):
                    self._add_resource(job)

    def _add_resource(self, job: UsedJob) -> None:
        closed = job.admission.closed_windows(zone_of(self.entry.root)) if job.admission else None
        resource = self.conversion.add("resource", f"{self.entry.path}/{job.name}", job.node.place, is_our_name=True)
        resource.body = {"description": f"Runs of the job {job.name} of {self.draft.name}"}
        resource.body |= {"capacity": None if job.parallelism == 1 else job.parallelism, "closed": closed}
        if closed:
            self.draft.note(
                job.node.place, "On the night that the clocks change, an admission time can be an hour off."
            )
        for copy in job.copies.values():
            copy["needs"] = resource.name

    def _share_workstation(self, users: list[dict[str, Any]]) -> None:
        """The workstation that most of the jobs have is named once."""
        for usual, _ in Counter(filter(None, (each.get("workstation") for each in users))).most_common(1):
            self.draft.body["workstation"] = usual
            for each in users:
                if each.get("workstation") == usual:
                    each["workstation"] = None
