"""Reads a file into checked documents, and restores the stored ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

from pydantic import ValidationError

from .calendars import Calendar
from .faults import Fault, Faults, Unknown, either, quoted
from .limits import MAX_FAULTS
from .lines import Lines
from .notifications import NotificationSettings
from .pasted import LEFTOVERS
from .resources import Resource
from .rules import RestartRule
from .scope import Scope
from .sources import decode, split
from .teams import Team
from .validation_errors import faults_of
from .workflows import Workflow

Kind = Literal["workflow", "restart_rule", "notifications", "calendar", "resource", "team"]
Definition = Workflow | RestartRule | NotificationSettings | Calendar | Resource | Team

# A workflow has a key `calendar` too, so a document with the keys of several kinds is of the one that comes first here.
KINDS: dict[Kind, type[Definition]] = {
    "workflow": Workflow,
    "restart_rule": RestartRule,
    "notifications": NotificationSettings,
    "calendar": Calendar,
    "resource": Resource,
    "team": Team,
}


@dataclass(frozen=True)
class Document:
    kind: Kind
    name: str
    definition: Definition
    source: str  # This is the document's own text, with its comments.
    data: dict[str, Any]  # Documents that mean the same have equal data. `restore` reads it.
    lines: Lines = field(repr=False, compare=False)

    def line_of(self, *path: str | int) -> int:
        """Returns the line in the file, as in `line_of("jobs", "load", "recovery")`."""
        return self.lines.find(path)


class DocumentFaults(Faults):
    """Faults of documents that may have come from several files."""

    def __init__(self, found: Sequence[tuple[Document, Fault]]) -> None:
        super().__init__(fault for _, fault in found)
        self.found = found


def read(text: str | bytes) -> list[Document]:
    """Returns all the documents of a YAML or JSON file. Raises Faults, with every fault, if any document has one."""
    decoded, documents = decode(text), dict[tuple[Kind, str], Document]()
    faults = _first_faults(decoded, documents)
    if faults:
        faults = _blame_leftovers(decoded, faults)
        more = [Fault(None, f"only the first {MAX_FAULTS} faults are shown")] if len(faults) > MAX_FAULTS else []
        raise Faults(sorted(dict.fromkeys(faults[:MAX_FAULTS]), key=lambda fault: fault.line or 0) + more)
    if not documents:
        raise Faults([Fault(None, f"the file is empty; a document begins with {either(KINDS)}")])
    return list(documents.values())


def restore(data: Mapping[str, Any]) -> Definition:
    """Returns the definition that a document's `data` stands for. The checks that only a file needs are left out."""
    return next(model for kind, model in KINDS.items() if kind in data).model_validate(dict(data))


def _first_faults(text: str, documents: dict[tuple[Kind, str], Document]) -> list[Fault]:
    return list(islice(_collect(text, documents), MAX_FAULTS + 1))


def _blame_leftovers(text: str, faults: list[Fault]) -> list[Fault]:
    """Where a fault goes away without a leftover of pasting, such as a no-break space, names the leftover instead."""
    blamed: list[Fault] = []
    for leftover in LEFTOVERS:
        if (cleaned := leftover.remove_from(text)) != text:
            remaining = _first_faults(cleaned, {})
            if set(faults) - set(remaining):
                blamed += leftover.faults_in(text)
                text, faults = cleaned, remaining
    return blamed + faults


def _collect(text: str, documents: dict[tuple[Kind, str], Document]) -> Iterator[Fault]:
    """Adds the good documents to `documents`, and yields the faults of the rest."""
    from .tree import TooLarge, TreeReader, Unreadable  # Only reading needs YAML, which is slow to import.

    reader = TreeReader()
    for first_line, source in split(text):
        try:
            tree, faults = reader.read(source, first_line)
        except Unreadable as error:
            yield from error.faults
        except TooLarge as error:
            yield from error.faults
            return
        else:
            yield from faults
            yield from _check(tree.value, tree.lines, source, documents)


def _check(value: Any, lines: Lines, source: str, documents: dict[tuple[Kind, str], Document]) -> Iterator[Fault]:
    keys = list(value) if isinstance(value, dict) else []
    kind = next((kind for kind in KINDS for key in keys if key.lower() == kind), None)
    if kind is None:
        advice = f"a document begins with {either(KINDS)}, as in `workflow: NAME`"
        yield Fault(
            lines.line, Unknown("kind of document", keys[0], KINDS, advice=advice).with_hint() if keys else advice
        )
        return
    try:
        definition = _validate(KINDS[kind], value)
    except ValidationError as error:
        yield from faults_of(error, lines)
        return
    document = Document(kind, definition.name, definition, source, definition.written(), lines)
    if (first := documents.setdefault((kind, document.name), document)) is not document:
        message = f"{kind} {quoted(document.name)} is defined twice; it is also on line {first.line_of(kind)}"
        yield Fault(document.line_of(kind), message)


def _validate(model: type[Definition], value: Any) -> Definition:
    scope = Scope()
    try:
        definition = model.model_validate(value, context=scope)
        if not scope.clashing_labels():
            return definition
    except ValidationError:
        if not scope.clashing_labels():
            raise
    # A clash shows only once every step is seen. A second pass reports it on its own line.
    return model.model_validate(value, context=Scope(labels_taken_by_jobs=scope.clashing_labels()))
