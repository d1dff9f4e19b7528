"""Finds the files that match a path or glob, and tells which of them have stopped changing."""

# A folder may hold 100,000 files, and pathlib is several times slower.
# ruff: noqa: PTH111, PTH112, PTH114, PTH116, PTH117, PTH118, PTH120, PTH208

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from fnmatch import translate
from functools import lru_cache
from time import monotonic
from typing import NamedTuple

UNFINISHED = (".part", ".tmp")  # Uploads have such names until they are complete.
_WILDCARD = re.compile(r"[*?[]")


class Unreadable(Exception):
    """The files cannot be looked at. The message names the folder and the cause."""


class File(NamedTuple):
    path: str
    size: int
    modified_ns: int


def matching_files(pattern: str) -> list[File]:
    """Returns the files that match, oldest first."""
    files = (file for path in matching_paths(pattern) if (file := file_at(path)))
    return sorted(files, key=lambda file: (file.modified_ns, file.path))


def matching_paths(pattern: str) -> list[str]:
    """Returns the paths that may match, without a look at each file. Pass them to `file_at`.

    `glob.glob` would take a folder that cannot be read for an empty one. A folder that does not exist has no files.
    """
    pattern = os.path.expanduser(pattern)
    if not os.path.isabs(pattern):
        raise Unreadable(f"The path {pattern} begins with neither / nor ~")
    *folder_parts, name = pattern.split("/")[1:]
    if name == "**":
        folder_parts, name = [*folder_parts, name], "*"
    folders = ["/"]
    for part in filter(None, folder_parts):
        folders = list(dict.fromkeys(found for folder in folders for found in _subfolders(folder, part)))
    paths = [path for folder in folders for path in _children(folder, name)]
    unfinished = tuple(ending for ending in UNFINISHED if not name.endswith(ending))
    return [path for path in paths if not path.endswith(unfinished)]


def file_at(path: str) -> File | None:
    """Returns None if there is nothing at the path, or only a folder."""
    try:
        found = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}") from None
    return None if stat.S_ISDIR(found.st_mode) else File(path, found.st_size, found.st_mtime_ns)


def fixed_folder(pattern: str) -> str:
    """Returns the deepest folder that the pattern names without a wildcard."""
    return os.path.dirname(_WILDCARD.split(os.path.expanduser(pattern), maxsplit=1)[0])


class FileView:
    """The files as this process's user sees them. `file_views` has the same for another user."""

    def expanded(self, pattern: str) -> str:
        return os.path.expanduser(pattern)

    def matching_paths(self, pattern: str) -> list[str]:
        return matching_paths(pattern)

    def matching_files(self, pattern: str) -> list[File]:
        return matching_files(pattern)

    def file_at(self, path: str) -> File | None:
        return file_at(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def changed_at(self, folder: str) -> int | None:
        """Returns when a name last came or went, or None if there is no such folder."""
        try:
            return os.stat(os.path.expanduser(folder)).st_ctime_ns
        except OSError:
            return None


class Settling:
    """Remembers since when each file of one pattern has had its size and time.

    Only our own looks count. A file's time may come from another machine's clock, or be copied along with it.
    """

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._first_seen: dict[File, float] = {}

    def settled(self, files: Iterable[File], stable: float) -> list[File]:
        """Returns those that have not changed for `stable` seconds, and forgets the files that are not given."""
        now = self._clock()
        self._first_seen = {file: self._first_seen.get(file, now) for file in files}
        return [file for file, since in self._first_seen.items() if now - since >= stable]


def _subfolders(folder: str, part: str) -> Iterator[str]:
    if part != "**":
        yield from _children(folder, part)
        return
    todo = [folder]
    while todo:
        yield (found := todo.pop())
        todo += [path for path in _children(found, "*") if os.path.isdir(path) and not os.path.islink(path)]


def _children(folder: str, part: str) -> list[str]:
    prefix = os.path.join(folder, "")
    if not _WILDCARD.search(part):
        return [prefix + part]
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise Unreadable(f"The folder {folder} cannot be read: {error.strerror}") from None
    return [prefix + name for name in filter(_pattern_for(part).match, names)]


@lru_cache(maxsize=1024)
def _pattern_for(part: str) -> re.Pattern[str]:
    not_hidden = "" if part.startswith(".") else r"(?!\.)"
    return re.compile(not_hidden + translate(part))
