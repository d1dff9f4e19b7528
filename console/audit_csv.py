"""The audit record as a CSV file, which the page, the API and the command all give."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from django.http import StreamingHttpResponse

from orchestration.principal import Principal
from orchestration.queries.audit import AuditFilter, all_records

# Each heading has its column.
COLUMNS = {
    "at": "at",
    "actor": "actor",
    "way": "way",
    "token": "token",
    "action": "action",
    "kind": "kind",
    "name": "name",
    "workflow": "workflow__name",
    "order": "order_id",
    "reason": "reason",
    "changes": "changes_json",
    "note": "note",
}
_FORMULA = r'[\s"]*+[=+\-@＝＋－＠]'
_BEGINS_A_FORMULA = re.compile(rf"[\t\r]|{_FORMULA}").match
# A spreadsheet that expects semicolons or tabs between cells ignores our quotes, so a cell may begin after those too.
_BREAK_BEFORE_A_FORMULA = re.compile(rf"[;\t\r\n](?={_FORMULA})")


def response_for(who: Principal, wanted: AuditFilter) -> StreamingHttpResponse:
    batches = all_records(who, wanted, list(COLUMNS.values()))
    headers = {"Content-Disposition": 'attachment; filename="audit.csv"'}
    return StreamingHttpResponse(_pieces(batches), content_type="text/csv; charset=utf-8", headers=headers)


def _pieces(batches: Iterable[list[tuple[Any, ...]]]) -> Iterator[str]:
    yield _as_csv([list(COLUMNS)])
    for batch in batches:
        yield _as_csv(map(_cell, row) for row in batch)


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """An apostrophe makes a spreadsheet take what follows as text."""
    if not isinstance(value, str):
        return value.isoformat() if isinstance(value, datetime) else value
    if _BREAK_BEFORE_A_FORMULA.search(value):
        value = _BREAK_BEFORE_A_FORMULA.sub(r"\g<0>'", value)
    return f"'{value}" if _BEGINS_A_FORMULA(value) else value
