"""Reads JS7's inventory: single entries, or an export as .zip or .tar.gz."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from importers import archives
from importers.conversion import Conversion
from importers.sources import MAX_SOURCE_BYTES, Source

from .calendars import Calendars
from .inventory import ENTRY_NAME, Inventory
from .links import Links
from .schedule_days import DayPicker
from .workflows import WorkflowReader

_GENERAL_DIFFERENCES = (
    "A script starts in the worker's folder, with the worker's environment, and not in the agent's.",
    "A job whose workstation is lost stops its order. JS7 ran it again; for that, set recovery.on_machine_failure.",
    "An order's date goes by its schedule's zone, and begins at midnight. The daily plan's settings are not exported.",
)


@dataclass(frozen=True)
class File:
    name: str  # Messages call it this.
    path: str  # This is its path within the export. It gives an entry its folder and name.
    data: bytes


def read(
    files: Iterable[File], conversion: Conversion, *, encoding: str = "UTF-8", most_bytes: int = MAX_SOURCE_BYTES
) -> None:
    """`most_bytes` is how much the archives may hold together."""
    inventory = Inventory(_sources(files, conversion, encoding, most_bytes), conversion)
    links, calendars, picker = Links(inventory, conversion), Calendars(inventory, conversion), DayPicker(conversion)
    workflows = inventory.all("workflow")
    for entry in conversion.track("Reading workflows", workflows):
        WorkflowReader(entry, links.drafts[entry.name], links, calendars, picker, conversion).read()
    picker.drop_unneeded_calendars()
    for message in _GENERAL_DIFFERENCES if workflows else ():
        conversion.note(workflows[0].source.at(None), message)


def _sources(
    files: Iterable[File], conversion: Conversion, encoding: str, most_bytes: int
) -> Iterator[tuple[str, Source]]:
    entries: list[File] = []
    taken = 0
    for file in files:
        with conversion.reading():
            if archives.is_archive(file.data):
                unpacked = archives.unpack(file.name, file.data, most_bytes, taken)
                taken += sum(len(data) for _, data in unpacked)
                entries += [File(f"{file.name}/{path}", path, data) for path, data in unpacked if is_entry(path)]
            else:
                entries.append(file)
    for entry in conversion.track("Reading files", entries):
        yield from ((entry.path, source) for source in conversion.decoded([(entry.name, entry.data)], encoding))


def is_entry(path: str) -> bool:
    """An export also holds a note of its version and lists of tags, and a repository has hidden files."""
    return bool(ENTRY_NAME.fullmatch(path)) and not any(part.startswith(".") for part in path.split("/"))
