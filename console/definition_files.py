"""The documents of several files, with each fault traced to its file. `validate` and the API both use it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from orchestration import language
from orchestration.language import Document, Fault, Faults
from orchestration.language.cross_checks import WorkflowLookup


@dataclass(frozen=True)
class File:
    name: str  # Faults are reported under this name.
    path: str  # It is remembered with the definitions, to notice when the file drops one. Stdin has none.
    content: str | bytes | OSError


class FaultsInFiles(Exception):
    def __init__(self, faults: Sequence[tuple[File, Fault]]) -> None:
        self.errors = [{"file": file.name, "line": fault.line, "message": fault.message} for file, fault in faults]


class DefinitionFiles:
    """Raises FaultsInFiles, with the faults of all files."""

    def __init__(self, files: Iterable[File]) -> None:
        self.documents: list[Document] = []
        self._origins: dict[int, File] = {}
        if faults := [(file, fault) for file in files for fault in self._read(file)]:
            raise FaultsInFiles(faults)

    def _read(self, file: File) -> list[Fault]:
        if isinstance(file.content, OSError):
            return [Fault(None, f"cannot be read: {file.content.strerror}")]
        try:
            documents = language.read(file.content)
        except Faults as error:
            return error.faults
        self.documents += documents
        self._origins |= {id(document): file for document in documents}
        return []

    def path_of_each(self) -> dict[tuple[str, str], str]:
        """Returns the path of each document that has one, by its kind and name."""
        paths = ((document, self._origins[id(document)].path) for document in self.documents)
        return {(document.kind, document.name): path for document, path in paths if path}

    def check(
        self,
        stored: WorkflowLookup | None = None,
        calendars: language.Calendars | None = None,
        in_force: Callable[[], Iterable[language.Definition]] | None = None,
    ) -> None:
        """Refuses what is wrong between the files."""
        if faults := language.faults_among(self.documents, stored, calendars, in_force=in_force):
            raise FaultsInFiles([(self._origins[id(document)], fault) for document, fault in faults])
