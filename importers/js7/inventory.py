"""The entries of an export, by kind and name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from importers.conversion import Conversion
from importers.sources import Source, Unreadable

from .nodes import Node, parse

KINDS = ("workflow", "schedule", "calendar", "lock", "noticeboard", "fileordersource", "jobresource", "includescript")
ENTRY_NAME = re.compile(r"(?P<path>.*[^/])\.(?P<kind>[a-z]+)\.json", re.IGNORECASE | re.DOTALL)
# Any entry may have these. They describe it, and have no effect on what runs.
_LABELS = ("TYPE", "version", "versionId", "path", "name", "id", "title", "hash", "itemRevision", "controllerId")


@dataclass(frozen=True)
class Entry:
    path: str  # This is its folder and name in JS7.
    root: Node
    source: Source

    @property
    def name(self) -> str:
        return name_in(self.path)


def name_in(reference: str) -> str:
    """JS7's names are unique whatever their folder. Older releases refer to an entry by its whole path."""
    return reference.rpartition("/")[2]


class Inventory:
    def __init__(self, sources: Iterable[tuple[str, Source]], conversion: Conversion) -> None:
        """Each source comes with its path within the export."""
        self._entries: dict[str, dict[str, Entry]] = defaultdict(dict)
        for path, source in sources:
            with conversion.reading():
                self._add(path, source, conversion)

    def all(self, kind: str) -> list[Entry]:
        return list(self._entries[kind].values())

    def find(self, kind: str, reference: str) -> Entry | None:
        return self._entries[kind].get(name_in(reference))

    def _add(self, path: str, source: Source, conversion: Conversion) -> None:
        if not (parts := ENTRY_NAME.fullmatch(path)):
            raise Unreadable(
                source.at(None), f"Its name must be NAME.KIND.json, where KIND is one of {', '.join(KINDS)}."
            )
        if (kind := parts["kind"].lower()) not in KINDS:
            conversion.note(source.at(None), f"An entry of the kind {kind} is passed over. Workflows do not need it.")
            return
        entry = Entry(parts["path"], parse(source), source)
        if (first := self._entries[kind].setdefault(entry.name, entry)) is not entry:
            raise Unreadable(source.at(1), f"The {kind} {entry.name} is also in {first.source.name}, which is used.")
        entry.root.pass_over(*_LABELS)
        if entry.root.raw("documentationName", "documentationPath"):
            conversion.note(entry.root.place, "The link to JS7's documentation is left out.")
