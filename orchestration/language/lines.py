"""Where in its file each part of a document stands."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple


class Lines(NamedTuple):
    line: int
    parts: Mapping[str | int, "Lines"]

    def find(self, path: Iterable[str | int]) -> int:
        """The line of the nearest part that was written: short forms and defaults leave some of a path out."""
        here = self
        for key in path:
            here = here._part(key) or here
        return here.line

    def _part(self, key: str | int) -> "Lines | None":
        if key in self.parts or isinstance(key, int):
            return self.parts.get(key)
        return next((part for name, part in self.parts.items() if str(name).lower() == key), None)
