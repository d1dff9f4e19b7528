"""The documents of several files, with each fault traced to its file. `validate` and the API both use it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from orchestration import language
from orchestration.language import Document, DocumentFaults, Fault, Faults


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
        self._origins |= {id(document.lines): file for document in documents}
        return []

    def path_of_each(self) -> dict[tuple[str, str], str]:
        """Returns the path of each document that has one, by its kind and name."""
        paths = ((document, self._origin_of(document).path) for document in self.documents)
        return {(document.kind, document.name): path for document, path in paths if path}

    def check(self) -> None:
        """Refuses what is wrong between the files. Whatever they name and do not hold is assumed to be stored."""
        with self.tracing_faults():
            if faults := language.faults_among(self.documents):
                raise DocumentFaults(faults)

    @contextmanager
    def tracing_faults(self) -> Iterator[None]:
        """Turns the faults of these documents into faults of their files."""
        try:
            yield
        except DocumentFaults as error:
            raise FaultsInFiles([(self._origin_of(document), fault) for document, fault in error.found]) from None

    def _origin_of(self, document: Document) -> File:
        return self._origins[id(document.lines)]  # Applying may make a copy of a document, which shares its lines.
