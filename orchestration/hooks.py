"""Where the apps above this one plug in. They register in their `AppConfig.ready`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct

from orchestration.db.writes import Writes
from orchestration.language import Definition, Document

AT_RISK, MISSED = "at_risk", "missed"  # An error about a deadline is one of these.


class Notice(Struct):
    """A notification on its way from the transaction that raises it to the feed."""

    type: str  # This is error, warning, recovered, success or approval.
    text: str
    at: float  # This is in seconds since 1970.
    final: bool = False  # It is true if nothing automatic follows this error.
    workflow_id: int | None = None
    workflow: str = ""
    order: int | None = None
    job: str = ""
    run: int | None = None
    phase: str = ""
    return_code: int | None = None
    signature: str = ""
    deadline: str | None = None


@dataclass(frozen=True)
class PeriodicTask:
    """Work that every worker repeats. It must be safe to run on several workers at once."""

    work: Callable[[], object]  # A true result means that there is more to do, so it is called again at once.
    every: float
    thread: str = "periodic"  # Tasks that name the same thread run one after another.


class NoticeListener(Protocol):
    """Each transaction has a listener of its own, and so has each retry."""

    def expect(self, workflows_and_jobs: Collection[tuple[str, str]]) -> None:
        """Announces results of these jobs. Statements that are sent here share the round trip of the locks."""

    def record(self, notices: Sequence[Notice], writes: Writes) -> None:
        """The rows that are added to the writes go into the transaction's last statement."""


notice_listeners: list[Callable[[], NoticeListener]] = []
# Each is called inside the transaction that applies a document, and returns the document to store in its place.
before_apply: list[Callable[[Document], Document]] = []
# Each is called inside the transaction that applies a document, with the definition that was stored before it.
on_applied: list[Callable[[Document, Definition | None], None]] = []
# Each is called inside the transaction that renames a workflow, with the old name and the new.
on_renamed: list[Callable[[str, str], None]] = []
# Each takes the names of workflows, and describes the settings that people have made in place of their files'.
describe_overrides: list[Callable[[Collection[str]], list[str]]] = []
# Each is called with the ids of orders, inside the transaction that is about to delete them.
on_purge: list[Callable[[Sequence[int]], None]] = []
# Each is called when a worker stops cleanly, after its last job.
on_stop: list[Callable[[], None]] = []
periodic_tasks: list[PeriodicTask] = []
