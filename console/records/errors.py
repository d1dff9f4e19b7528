from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from orchestration.engine.states import Phase
from orchestration.queries import errors

from .paging import Column, Page, page, page_by_position
from .workflows import ids_named


@dataclass
class ErrorRecord:
    id: int
    order: Annotated[int, Column("order_id")]
    run: Annotated[int | None, Column("run_id")]
    workflow: Annotated[str, Column("workflow__name")]
    job: str
    phase: Annotated[Phase, Column("phase", Phase)]
    return_code: int | None
    text: str
    stack: Annotated[list[str], Column("run__stack", lambda stack: (stack or "").splitlines())]
    signature: str
    at: datetime


@dataclass
class ErrorId:
    id: int
    order: Annotated[int, Column("order_id")]


@dataclass
class ErrorGroup:
    signature: str
    count: int
    text: str
    workflow: str
    job: str
    phase: Phase
    first_at: datetime
    last_at: datetime


@dataclass(frozen=True)
class ErrorFilter:
    workflow: str = ""
    job: str = ""
    phase: Phase | None = None
    signature: str = ""

    def checked(self) -> tuple[str, str, str, str]:
        if self.workflow:
            ids_named(self.workflow)  # a misspelt name must not pass for a workflow without errors
        return self.workflow, self.job, self.phase or "", self.signature


def listing(which: ErrorFilter, limit: int, cursor: int | None) -> Page[ErrorRecord]:
    return page(ErrorRecord, errors.entries(*which.checked()), limit, cursor, newest_first=False)


def ids(which: ErrorFilter, limit: int, cursor: int | None) -> Page[ErrorId]:
    return page(ErrorId, errors.entries(*which.checked()), limit, cursor, newest_first=False)


def groups(which: ErrorFilter, limit: int, cursor: int | None) -> Page[ErrorGroup]:
    found = errors.groups(*which.checked(), limit=limit + 1, offset=cursor or 0)
    return page_by_position([_group(each) for each in found], limit, cursor)


def _group(group: errors.Group) -> ErrorGroup:
    last = group.newest
    where = last.workflow.name, last.job, Phase(last.phase)
    return ErrorGroup(group.signature, group.count, group.text, *where, group.first_at, last.at)
