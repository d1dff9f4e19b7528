"""A stream on its way to becoming a workflow. Other streams look here to find what they follow."""

from dataclasses import dataclass, field
from typing import Any

from ..conversion import Draft
from .jobs import JobWriter
from .model import Job, Name, Stream
from .schedules import Starts
from .settings import ProductionDay
from .variables import VariableWriter


@dataclass(eq=False)
class Member:
    """A job of the stream. `keys` are those that it gets under `stream`."""

    name: str
    statement: Job
    keys: dict[str, Any] = field(default_factory=dict)
    marker: str = ""  # Other workflows wait for this job in its place.


@dataclass(eq=False)
class Workflow:
    stream: Stream
    draft: Draft
    day: ProductionDay
    starts: Starts
    variables: VariableWriter
    jobs: JobWriter
    members: list[Member] = field(default_factory=list)
    is_followed: bool = False  # Another stream follows it as a whole.
    markers: dict[str, dict[str, Any]] = field(default_factory=dict)  # These jobs are ours; see `Predecessors`.
    _by_name: dict[str, list[Member]] = field(default_factory=dict)

    def add_member(self, statement: Job) -> None:
        member = Member(self.jobs.add(statement), statement)
        self.members.append(member)
        self._by_name.setdefault(_key(statement.alias or statement.name.name), []).append(member)

    def member(self, name: Name) -> Member | None:
        found = self._by_name.get(_key(name.name), [])
        on_workstation = [each for each in found if each.statement.name.key[0] == name.key[0]]
        return next(iter(on_workstation or found), None)


def _key(name: str) -> str:
    return name.rpartition("/")[2].upper()
