"""Makes the source's names fit for definitions and for files."""

import re
from collections.abc import Callable

LONGEST_NAME = 100
_ROOM_FOR_A_NUMBER = 8
_LONGEST_FILE_NAME_BYTES = 200


def plain_name(text: str) -> str:
    """Returns a name for a job, a label or a branch. A name that is fit already stays as it is."""
    kept = "".join(each if each.isprintable() and each not in "#/" else "_" for each in text)
    return kept.strip()[:LONGEST_NAME].strip() or "_"


def path_name(text: str, longest: int = LONGEST_NAME) -> str:
    """Returns a name in which slashes make folders, as for a workflow or a workstation."""
    parts = [plain_name(part) for part in text.split("/") if part.strip()]
    path = "/".join(parts)[:longest].rstrip("/ ")
    return "/".join(part if part.strip(".") else part.replace(".", "_") or "_" for part in path.split("/"))


def shell_name(text: str) -> str:
    """Returns a name for a variable or a secret."""
    name = re.sub(r"[^A-Za-z0-9_]", "_", text)
    return (name if re.match(r"[A-Za-z_]", name) else f"_{name}")[:LONGEST_NAME]


class UniqueNames:
    """Hands out each name once. A name that is taken gets a number: load, load-2, load-3."""

    def __init__(self, longest: int = LONGEST_NAME, joint: str = "-", fold: Callable[[str], str] = str) -> None:
        self._longest, self._joint, self._fold = longest, joint, fold
        self._last_numbers: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        name, key = wanted, self._fold(wanted)
        while self._fold(name) in self._last_numbers:
            self._last_numbers[key] += 1
            name = f"{wanted[: self._longest - _ROOM_FOR_A_NUMBER]}{self._joint}{self._last_numbers[key]}"
        self._last_numbers[self._fold(name)] = 1
        return name


def file_stem(name: str) -> str:
    """Returns a relative path that stays inside its folder, has no hidden part, and needs no quotes in a shell."""
    *folders, stem = (_file_name(part) for part in name.split("/"))
    # A folder must not have the name of one of the files beside it.
    return "/".join([*(re.sub(r"(?i)\.(yaml|md)$", r"_\1", folder) for folder in folders), stem])


def _file_name(part: str) -> str:
    safe = re.sub(r"^[.-]|[^\w.@+-]", "_", part) or "_"
    return safe.encode()[:_LONGEST_FILE_NAME_BYTES].decode(errors="ignore")
