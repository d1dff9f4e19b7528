"""REPORT.md: all that was not carried over exactly, with file and line."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from orchestration.wording import counted

from .conversion import Level, Remark
from .sources import Place

FILE_NAME = "REPORT.md"


@dataclass(frozen=True)
class Line:
    message: str
    places: list[str]


@dataclass(frozen=True)
class Section:
    heading: str
    explanation: str
    lines: list[Line]


@dataclass(frozen=True)
class Report:
    definitions: list[tuple[str, str, list[Remark]]]  # Each has its kind, its name and its remarks.
    other_remarks: list[Remark]
    requirements: dict[tuple[str, str], Place]
    secrets: dict[str, Place]

    @property
    def unread(self) -> list[Remark]:
        return [each for each in self.other_remarks if each.level is Level.UNREAD]

    @property
    def needs_a_person(self) -> bool:
        return any(remark.level is not Level.NOTE for _, remark in self._remarks())

    @property
    def summary(self) -> str:
        return f"Imported {self.counts}. {self.caveats}".strip()

    @property
    def counts(self) -> str:
        kinds = Counter(kind for kind, _, _ in self.definitions)
        counts = (counted(kinds[kind], kind) for kind in ("workflow", "calendar", "resource") if kinds[kind])
        return ", ".join(counts) or "nothing"

    @property
    def caveats(self) -> str:
        workflows = [remarks for kind, _, remarks in self.definitions if kind == "workflow"]
        sentences = []
        if with_todo := sum(any(each.level is Level.TODO for each in remarks) for remarks in workflows):
            sentences.append(f"{counted(with_todo, 'workflow')} with a TODO {_is(with_todo)} disabled.")
        if unread := len(self.unread):
            sentences.append(f"{counted(unread, 'part')} of the source {_is(unread)} left out.")
        return " ".join(sentences)

    @cached_property
    def sections(self) -> list[Section]:
        to_set_up = [Line(f"The {what} {name}", [str(at)]) for (what, name), at in sorted(self.requirements.items())]
        to_set_up += [Line(f"The secret ORCHMON_SECRET_{name}", [str(at)]) for name, at in self.secrets.items()]
        sections = [
            Section("Left out", "These parts of the source gave no definition.", self._lines(Level.UNREAD)),
            Section(
                "To do",
                "These could change what runs or when, so their workflows are disabled. Each has a TODO comment.",
                self._lines(Level.TODO),
            ),
            Section(
                "To set up",
                "Jobs need these. A secret goes into the worker's environment, and its value is at the place named.",
                to_set_up,
            ),
            Section("Other differences", "These did not disable a workflow.", self._lines(Level.NOTE)),
        ]
        return [section for section in sections if section.lines]

    def as_markdown(self) -> str:
        lines = ["# Import report", "", self.summary]
        for section in self.sections:
            lines += ["", f"## {section.heading}", "", section.explanation, ""]
            for line in section.lines:
                lines += [f"- {_as_text(line.message)}", *(f"  - {_as_text(place)}" for place in line.places)]
        if not self.sections:
            lines += ["", "Everything was carried over exactly."]
        return "\n".join([*lines, ""])

    def _remarks(self) -> Iterator[tuple[str, Remark]]:
        yield from (("", remark) for remark in self.other_remarks)
        yield from ((name, remark) for _, name, remarks in self.definitions for remark in remarks)

    def _lines(self, level: Level) -> list[Line]:
        """A message that is made for many places stands once, above all of them."""
        places = defaultdict(list)
        for name, remark in self._remarks():
            if remark.level is level:
                places[remark.message].append(f"{remark.place} ({name})" if name else str(remark.place))
        return [Line(*each) for each in places.items()]


def _is(count: int) -> str:
    return "is" if count == 1 else "are"


def _as_text(message: str) -> str:
    """Keeps the source's text on one line, and from being read as HTML, a link or emphasis."""
    one_line = "".join(each if each.isprintable() else " " for each in message)
    return re.sub(r"[<*`\\]|\](?=\()", r"\\\g<0>", one_line)
