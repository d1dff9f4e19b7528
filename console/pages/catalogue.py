"""All workflows' names and counts, read once for a request."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from orchestration.db import sql

MOST_FOLDERS = 30


class Entry(NamedTuple):
    id: int
    name: str
    disabled_because: str
    retired: bool


class Folder(NamedTuple):
    path: str
    name: str
    depth: int
    size: int


class Catalogue:
    @cached_property
    def workflows(self) -> dict[int, Entry]:
        rows = sql.query("SELECT id, name, disabled_because, retired FROM orchestration_workflow ORDER BY name")
        return {row[0]: Entry(*row) for row in rows}

    @cached_property
    def counts(self) -> list[tuple[int, str, int]]:
        """Workflow, state and the number of orders in it."""
        return sql.query(
            """SELECT workflow_id, name, CAST(sum(count) AS bigint) FROM orchestration_ordercount WHERE hour = 0
               GROUP BY workflow_id, name HAVING sum(count) > 0"""
        )

    def named(self, name: str = "", folder: str = "") -> set[int] | None:
        """None stands for all."""
        if not (name or folder):
            return None
        prefix = f"{folder}/" if folder else ""
        return {id for id, each in self.workflows.items() if each.name.startswith(prefix) and name in ("", each.name)}

    def containing(self, part: str) -> list[Entry]:
        return [each for each in self.workflows.values() if part.casefold() in each.name.casefold()]

    def by_state(self, workflows: Collection[int] | None) -> Counter[str]:
        counts: Counter[str] = Counter()
        for workflow, state, count in self.counts:
            if workflows is None or workflow in workflows:
                counts[state] += count
        return counts

    def by_workflow(self, states: Collection[str]) -> Counter[int]:
        counts: Counter[int] = Counter()
        for workflow, state, count in self.counts:
            if state in states:
                counts[workflow] += count
        return counts

    def folders(self, sizes: Counter[int], chosen: str) -> list[Folder]:
        """The top folders, opened along the way to `chosen`. Of very many, the fullest."""
        found: Counter[tuple[str, ...]] = Counter()
        way = tuple(chosen.split("/")) if chosen else ()
        for workflow, size in sizes.items():
            parts = tuple(self.workflows[workflow].name.split("/")[:-1]) if workflow in self.workflows else ()
            for depth in range(len(parts)):
                if parts[:depth] == way[:depth]:
                    found[parts[: depth + 1]] += size
        shown = {parts for parts, _ in found.most_common(MOST_FOLDERS)} | {way[: n + 1] for n in range(len(way))}
        return [Folder("/".join(parts), parts[-1], min(len(parts) - 1, 3), found[parts]) for parts in sorted(shown)]
