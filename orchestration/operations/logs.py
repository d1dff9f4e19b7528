"""Stores what a job reports while it runs: output, progress, checkpoints and active variables."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.db.writes import Row, Update, Upsert, flush, to_json
from orchestration.engine.states import RunState
from orchestration.models import LogChunk, Run

SAVE_CHUNKS, SAVE_PROGRESS = Upsert(LogChunk), Update(Run)


class Chunk(Struct, array_like=True):
    number: int
    line: int
    text: str
    marks: list[tuple[int, ...]]  # See `LogChunk.marks`.


class Report(Struct):
    run: int
    chunks: list[Chunk]
    cut: range | None = None  # The chunks with these numbers are deleted, since the log is too long.
    progress: tuple[int, str] | None = None


def rows_of(run: int, chunks: Iterable[Chunk]) -> list[Row]:
    return [
        {"run_id": run, "number": each.number, "line": each.line, "text": each.text, "marks": to_json(each.marks)}
        for each in chunks
    ]


@transactional
def save_reports(reports: Iterable[Report]) -> None:
    """Storing a report twice does no harm."""
    chunks, progress = list[Row](), list[Row]()
    for report in reports:
        chunks += rows_of(report.run, report.chunks)
        if report.progress:
            progress.append({"id": report.run, "progress": report.progress[0], "progress_text": report.progress[1]})
        if cut := report.cut:
            LogChunk.objects.filter(run_id=report.run, number__gte=cut.start, number__lt=cut.stop).delete()
    flush({SAVE_PROGRESS: progress})  # Runs are locked before chunks, as in the transaction that ends a run.
    flush({SAVE_CHUNKS: chunks})


@transactional
def save_checkpoint(run: int, value: str) -> bool:
    """Returns whether the run still counts as running."""
    return _save(run, checkpoint=value, checkpoint_at=time.now().isoformat(timespec="seconds"))


@transactional
def save_active_variables(run: int, values: Mapping[str, str]) -> bool:
    return _save(run, active=to_json(values))


def _save(run: int, **columns: str) -> bool:
    return bool(Run.objects.filter(id=run, state=RunState.RUNNING.value).update(**columns))
