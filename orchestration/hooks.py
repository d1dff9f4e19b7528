"""Where the apps above this one plug in. They register in their `AppConfig.ready`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from msgspec import Struct

from orchestration.db.writes import Writes
from orchestration.language import Definition, Document


class Notice(Struct):
    """Something that people may want to hear of."""

    type: str  # error, warning, recovered or success
    text: str
    at: float  # seconds since 1970
    final: bool = False  # nothing automatic follows this error
    workflow_id: int | None = None
    workflow: str = ""
    order: int | None = None
    job: str = ""
    run: int | None = None
    phase: str = ""
    return_code: int | None = None
    signature: str = ""


@dataclass(frozen=True)
class PeriodicTask:
    """Work that every worker's clock does over and over, safely beside the others."""

    work: Callable[[], object]  # a true result means that there is more, and it is called again at once
    every: float
    thread: str = "clock"  # duties that share a thread wait for each other


# Called inside the transaction that raises the notices, and again if that is tried again. Rows added to the writes
# go in its last statement.
on_notices: list[Callable[[Sequence[Notice], Writes], None]] = []
# Each is called inside the transaction that applies a document, and returns the document to store in its place.
before_apply: list[Callable[[Document], Document]] = []
# Called inside the transaction that applies a document, with the definition stored before it and the actor.
on_applied: list[Callable[[Document, Definition | None, str], None]] = []
# Each is called inside the transaction that renames a workflow, with the old name and the new.
on_renamed: list[Callable[[str, str], None]] = []
# Each takes the names of workflows, and describes the settings that people have made in place of their files'.
describe_overrides: list[Callable[[Collection[str]], list[str]]] = []
# Called inside the transaction that deletes these orders, before they go.
on_purge: list[Callable[[Sequence[int]], None]] = []
# Called when a worker stops cleanly, after its last job.
on_stop: list[Callable[[], None]] = []
periodic_tasks: list[PeriodicTask] = []
