"""Tables for a terminal, plain lines for a pipe, and JSON on request."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import click

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_STYLE = re.compile(r"\x1b\[[0-9;]*m")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT")
_COLOURS = {
    **dict.fromkeys(("failed", "abend", "fail", "lost"), "red"),
    **dict.fromkeys(("finished", "successful", "succ", "online"), "green"),
    "running": "blue",
    "waiting": "yellow",
    "suspended": "magenta",
}
_LONG_COLUMNS = ("text", "message", "description", "probe_output", "question", "value")


def harmless(text: str) -> str:
    """Returns one line, with nothing that a terminal would obey."""
    return _CONTROL.sub(lambda found: " " if found[0].isspace() else "\ufffd", _STYLE.sub("", text))


def say(message: str) -> None:
    """Writes for people, on stderr, so that stdout holds only what scripts read."""
    click.echo(harmless(message), err=True)


def cell(value: object) -> str:
    match value:
        case None | "" | []:
            return "-"
        case bool():
            return "yes" if value else "no"
        case datetime():
            local = value.astimezone()
            return f"{local:%F %T}" if sys.stdout.isatty() else local.isoformat(timespec="seconds")
        case list():
            return ", ".join(map(cell, value))
    return harmless(str(value))


def _value(record: Any, column: str) -> object:
    """JSON has no type for times, so they are known by the names that the API gives them."""
    value = record[column] if isinstance(record, dict) else getattr(record, column)
    is_a_time = column.rpartition("_")[2] in ("at", "from", "since", "until")
    if is_a_time and isinstance(value, str) and _ISO_TIME.match(value):
        return datetime.fromisoformat(value)
    return value


def _as_json(value: object) -> bytes:
    """Takes the API's schemas too."""
    import msgspec

    return msgspec.json.encode(value, enc_hook=lambda schema: schema.model_dump())


def show_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(_as_json(value)))


def show_list(records: Iterable[Any], columns: Sequence[str], as_json: bool = False, empty: str = "None.") -> None:
    """`columns` are the records' keys or attributes. In a pipe there is no heading, and tabs part the cells."""
    rows = ([cell(_value(record, name)) for name in columns] for record in records)
    if as_json:
        _stream_json(records)
    elif not sys.stdout.isatty():
        sys.stdout.writelines("\t".join(row) + "\n" for row in rows)
    elif table := list(rows):
        _draw(table, columns)
    else:
        say(empty)


def show_ids(ids: Iterable[int]) -> None:
    sys.stdout.writelines(f"{number}\n" for number in ids)


def _stream_json(records: Iterable[Any]) -> None:
    sys.stdout.buffer.write(b"[")
    for number, record in enumerate(records):
        sys.stdout.buffer.write((b",\n" if number else b"") + _as_json(record))
    sys.stdout.buffer.write(b"]\n")


def _draw(rows: list[list[str]], columns: Sequence[str]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for name in columns:
        # Only prose is shortened on a narrow terminal, because an id that is cut would be another id.
        table.add_column(
            name.replace("_", " ").upper(), overflow="fold", no_wrap=name not in (*_LONG_COLUMNS, "workflow")
        )
    for row in rows:
        styles = (
            _COLOURS.get(text, "") if name in ("state", "outcome") else ""
            for name, text in zip(columns, row, strict=True)
        )
        table.add_row(*map(Text, row, styles))
    Console().print(table)


@contextmanager
def working(what: str) -> Iterator[Callable[[int], None]]:
    """Shows on a terminal that long work goes on. Yields a function that adds to its count."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task, done = progress.add_task(what), 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            progress.update(task, description=f"{what}: {done:,}")

        yield advance


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """Yields a function that takes what goes on, how much of it is done, and the total. It is None in a pipe."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("Reading", total=None)
        yield lambda what, done, total: progress.update(task, description=what, completed=done, total=total)
