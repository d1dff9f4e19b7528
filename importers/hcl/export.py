"""All definitions of the input, by name. Names ignore letter case, and a later definition replaces an earlier one."""

from collections import defaultdict
from collections.abc import Hashable
from datetime import date
from typing import TypeVar, assert_never

from ..conversion import Conversion
from ..sources import Place
from . import model
from .blocks import Block
from .model import Definition, Job, Name, Stream

K = TypeVar("K", bound=Hashable)
D = TypeVar("D", bound=model.Part)
Variables = dict[str, tuple[str, str, Place]]  # Each name in capitals has its spelling, its value and its place.
_NOT_IMPORTED = {
    "CPUNAME": "Workstations are not imported. Start a worker under each name.",
    "CPUCLASS": "Workstation classes are not imported.",
    "DOMAIN": "Domains are not imported, since workers need none.",
    "USERNAME": "Users and their passwords are not imported.",
    "FOLDER": "Folders are not imported by themselves. They are a part of the workflows' names.",
}


class Export:
    def __init__(self, conversion: Conversion) -> None:
        self._conversion = conversion
        self.streams: dict[tuple[str, str], dict[date, Stream]] = defaultdict(dict)  # Each version has its first day.
        self.jobs: dict[tuple[str, str], Job] = {}
        self.calendars: dict[str, model.Calendar] = {}
        self.resources: dict[tuple[str, str], model.Resource] = {}
        self.prompts: dict[str, model.GlobalPrompt] = {}
        self.groups: dict[str, model.RunCycleGroup] = {}
        self.workstations: dict[str, model.Workstation] = {}
        self.tables: dict[str, Variables] = {}
        self.default_table: Variables = {}
        self._spellings: dict[str, str] = {}

    def add(self, block: Block, definitions: list[Definition]) -> None:
        if block.kind in _NOT_IMPORTED:
            self._conversion.note(block.place, _NOT_IMPORTED[block.kind])
        for each in definitions:
            match each:
                case Stream():
                    self._put(self.streams[each.name.key], each.valid_from or date.min, each, each.name)
                    for job in (job for job in each.jobs if job.is_definition):
                        self.jobs.setdefault(job.name.on(each.name.workstation).key, job)
                case Job():
                    if each.has_dependencies:
                        message = "Times, priorities and dependencies belong in a stream, and are left out under $JOBS."
                        each.remarks.append(model.Remark(each.place, message, changes_what_runs=True))
                    self._put(self.jobs, each.name.key, each, each.name)
                case model.Calendar():
                    self._put(self.calendars, each.name.upper(), each, each.name)
                case model.Resource():
                    self._put(self.resources, each.name.key, each, each.name)
                case model.GlobalPrompt():
                    self._put(self.prompts, each.name.upper(), each, each.name)
                case model.RunCycleGroup():
                    self._put(self.groups, each.name.upper(), each, each.name)
                case model.Workstation():
                    self.workstations[each.name.upper()] = each
                case model.VariableTable():
                    variables = {name.upper(): (name, value, place) for name, value, place in each.variables}
                    self.tables.setdefault(each.name.upper(), {}).update(variables)
                    self.default_table.update(variables if each.is_default else {})
                case _:
                    assert_never(each)

    def _put(self, table: dict[K, D], key: K, definition: D, name: object) -> None:
        earlier = table.get(key)
        # An extract of streams with their jobs repeats the definitions that $JOBS has too.
        if earlier and not (isinstance(earlier, Job) and not earlier.excerpt):
            message = f"{name} is defined again at {definition.place}, and that definition is used."
            self._conversion.note(earlier.place, message)
        table[key] = definition

    def job(self, name: Name, default_workstation: str) -> Job | None:
        """A definition without a workstation serves any."""
        return self.jobs.get(name.on(default_workstation).key) or self.jobs.get(Name("", name.name).key)

    def spelling_of(self, workstation: str) -> str:
        """Our names do not ignore letter case, so each workstation keeps its first spelling."""
        return self._spellings.setdefault(workstation.upper(), workstation)
