"""Reading definitions from files and folders."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import click

from orchestration.wording import counted

from .output import say

if TYPE_CHECKING:
    from console.definition_files import DefinitionFiles

SUFFIXES = (".yaml", ".yml", ".json")
STDIN = Path("-")  # It is never looked up, since under sudo the working directory may be closed to us.
MOST_BYTES_READ = 8 * 2**20  # This is more than the language takes, so a file that was cut here is refused.


class ReadFile(NamedTuple):
    name: str
    path: str
    content: bytes | OSError


def read_files(paths: Sequence[Path]) -> list[ReadFile]:
    """Reads each file once, however often it is named."""
    found = [file for path in paths for file in (_within(path) if _is_folder(path) else [path])]
    return [_read(path) for path in {file if file == STDIN else file.resolve(): file for file in found}.values()]


def folders_among(paths: Sequence[Path]) -> list[str]:
    return [_full_name(path) for path in paths if _is_folder(path)]


def parse(files: Iterable[ReadFile]) -> "DefinitionFiles":
    """Checks the files here, with no database, and exits if they have faults."""
    from console.definition_files import DefinitionFiles, FaultsInFiles, File

    try:
        parsed = DefinitionFiles(File(*each) for each in files)
        parsed.check()
    except FaultsInFiles as faults:
        exit_with_faults(faults.errors)
    return parsed


def as_texts(files: Sequence[ReadFile]) -> list[dict[str, str]]:
    """Returns the files as the API takes them. If one cannot be sent as text, it exits with the faults of all."""
    texts = [text for file in files if (text := _text_of(file)) is not None]
    if len(texts) < len(files):
        parse(files)
    return [{"name": file.name, "path": file.path, "text": text} for file, text in zip(files, texts, strict=True)]


def exit_with_faults(faults: Sequence[dict[str, Any]]) -> NoReturn:
    for fault in faults:
        line = f":{fault['line']}" if fault["line"] else ""
        say(f"{fault['file']}{line}: {fault['message']}")
    say(f"{counted(len(faults), 'fault')}.")
    raise click.exceptions.Exit(1)


def _text_of(file: ReadFile) -> str | None:
    if isinstance(file.content, OSError) or len(file.content) == MOST_BYTES_READ:
        return None
    try:
        return file.content.decode()
    except UnicodeDecodeError:
        return None


def _read(path: Path) -> ReadFile:
    name, full_name = os.fsencode(path).decode(errors="replace"), "" if path == STDIN else _full_name(path)
    try:
        with click.open_file(str(path), "rb") as file:
            return ReadFile(name, full_name, file.read(MOST_BYTES_READ))
    except OSError as error:
        return ReadFile(name, full_name, error)


def _is_folder(path: Path) -> bool:
    return path != STDIN and path.is_dir()


def _full_name(path: Path) -> str:
    """Links are not followed, so a file keeps its name when a deployment points `current` at another release."""
    return os.fsencode(os.path.abspath(path)).decode(errors="replace")  # noqa: PTH100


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
