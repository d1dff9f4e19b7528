"""Reading definitions from files and folders."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click

from orchestration import language
from orchestration.language import Document, Fault, Faults
from orchestration.language.cross_checks import WorkflowLookup

from .output import counted, say

SUFFIXES = (".yaml", ".yml", ".json")
STDIN = Path("-")  # It is never looked up, since under sudo the working directory may be closed to us.


class Files:
    """The documents of several files, and where each came from."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.documents: list[Document] = []
        self._origins: dict[int, Path] = {}
        self.folders = [_full_name(path) for path in paths if path != STDIN and path.is_dir()]
        faults = [(path, fault) for path in _files_among(paths) for fault in self._read(path)]
        _refuse(faults)

    def _read(self, path: Path) -> list[Fault]:
        try:
            with click.open_file(str(path), "rb") as file:
                documents = language.read(file.read(language.MAX_BYTES + 1))
        except Faults as error:
            return error.faults
        except OSError as error:
            return [Fault(None, f"cannot be read: {error.strerror}")]
        self.documents += documents
        self._origins |= {id(document): path for document in documents}
        return []

    def file_of_each(self) -> dict[tuple[str, str], str]:
        """Returns the file of each document by its kind and name, apart from those that came from stdin."""
        origins = ((document, self._origins[id(document)]) for document in self.documents)
        return {(document.kind, document.name): _full_name(path) for document, path in origins if path != STDIN}

    def check(
        self,
        stored: WorkflowLookup | None = None,
        calendars: language.Calendars | None = None,
        in_force: Callable[[], Iterable[language.Definition]] | None = None,
    ) -> None:
        """Refuses what is wrong between the files."""
        faults = language.faults_among(self.documents, stored, calendars, in_force=in_force)
        _refuse([(self._origins[id(document)], fault) for document, fault in faults])


def _full_name(path: Path) -> str:
    """Links are not followed, so a file keeps its name when a deployment points `current` at another release."""
    return os.fsencode(os.path.abspath(path)).decode(errors="replace")  # noqa: PTH100


def _files_among(paths: Sequence[Path]) -> Iterable[Path]:
    """Gives each file once, however often it is named."""
    found = [file for path in paths for file in (_within(path) if path != STDIN and path.is_dir() else [path])]
    return {file if file == STDIN else file.resolve(): file for file in found}.values()


def _within(folder: Path) -> list[Path]:
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise click.ClickException(f"The folder {folder} holds no .yaml, .yml or .json file.")
    return found


def _refuse(faults: Sequence[tuple[Path, Fault]]) -> None:
    for path, fault in faults:
        say(f"{path}{f':{fault.line}' if fault.line else ''}: {fault.message}")
    if faults:
        say(f"{counted(len(faults), 'fault')}.")
        raise click.exceptions.Exit(1)
