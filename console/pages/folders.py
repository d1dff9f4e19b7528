"""The tree of folders beside a list."""

from collections import Counter
from typing import NamedTuple

from orchestration.queries.workflows import WorkflowIndex

MOST_FOLDERS, DEEPEST_INDENT = 30, 3


class Folder(NamedTuple):
    path: str
    name: str
    depth: int
    size: int


def folder_tree(index: WorkflowIndex, sizes: Counter[int], chosen: str) -> list[Folder]:
    """Returns the top folders, opened along the path to `chosen`. Of very many, it returns the fullest.

    `sizes` says, by workflow id, what each workflow adds to its folders.
    """
    found: Counter[tuple[str, ...]] = Counter()
    path = tuple(chosen.split("/")) if chosen else ()
    for workflow, size in sizes.items():
        parts = tuple(index.workflows[workflow].name.split("/")[:-1]) if workflow in index.workflows else ()
        for depth in range(len(parts)):
            if parts[:depth] == path[:depth]:
                found[parts[: depth + 1]] += size
    shown = {parts for parts, _ in found.most_common(MOST_FOLDERS)} | {path[: n + 1] for n in range(len(path))}
    return [
        Folder("/".join(parts), parts[-1], min(len(parts) - 1, DEEPEST_INDENT), found[parts]) for parts in sorted(shown)
    ]
