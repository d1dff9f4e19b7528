"""Finds the keys in which two versions of a definition differ, for the audit record."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from orchestration.store.audit import Changes

MOST_KEYS = 50  # The versions themselves are kept, and show the rest.


def between(old: Mapping[str, Any], new: Mapping[str, Any]) -> Changes:
    """Returns the old and the new value of each, under a path such as `jobs.load.run`."""
    return dict(islice(_differences(old, new, ""), MOST_KEYS))


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], path: str) -> Iterator[tuple[str, tuple[Any, Any]]]:
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _differences(before, after, f"{path}{key}.")
        elif before != after:
            yield f"{path}{key}", (before, after)
