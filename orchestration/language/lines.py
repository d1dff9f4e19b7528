"""The line number of each part of a document."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple


class Lines(NamedTuple):
    line: int
    parts: Mapping[str | int, "Lines"]

    def find(self, path: Iterable[str | int]) -> int:
        """Returns the line of the nearest part that is in the file, since short forms and defaults leave some out."""
        node = self
        for key in path:
            node = node._part(key) or node
        return node.line

    def _part(self, key: str | int) -> "Lines | None":
        if key in self.parts or isinstance(key, int):
            return self.parts.get(key)
        return next((part for name, part in self.parts.items() if str(name).lower() == key), None)
