"""The starts that workflows' schedules yield, past or future."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from heapq import merge
from itertools import islice

from orchestration import language
from orchestration.db import time
from orchestration.language import Start, Timetable
from orchestration.language.dates import FIRST_DAY, LAST_DAY
from orchestration.models.calendars import calendars_for
from orchestration.principal import Principal
from orchestration.refusals import Invalid

from .filters import selected_workflows
from .paging import Page, PageRequest
from .stored_text import timings
from .visibility import visible_workflows

# A cursor holds the seconds from this moment to a page's first start, and how many starts of that second came before.
_CURSOR_ORIGIN = datetime(FIRST_DAY.year - 1, 1, 1, tzinfo=UTC)
_STARTS_A_SECOND = 10**7


@dataclass(frozen=True)
class StartFilter:
    workflows: Sequence[str] = ()
    first: date | None = None  # Without it, only the starts still to come are listed.
    last: date | None = None


@dataclass(frozen=True)
class ListedStart:
    workflow: str
    at: datetime  # This is in the schedule's own zone.
    order_date: date
    timezone: str
    cron: str


def list_starts(who: Principal, wanted: StartFilter, request: PageRequest) -> Page[ListedStart]:
    """Lists starts soonest first."""
    check_days(wanted.first, wanted.last)
    seconds, skip = divmod(request.cursor or 0, _STARTS_A_SECOND)
    after = None if wanted.first else time.now()
    if request.cursor is not None:
        after = _CURSOR_ORIGIN + timedelta(seconds=seconds - 1)
    definitions = scheduled_workflows(who, wanted.workflows)
    calendars = calendars_for(definitions.values())
    lists = [
        _listed(workflow, timetable, timetable.starts(wanted.first or FIRST_DAY, wanted.last or LAST_DAY, after))
        for workflow, definition in definitions.items()
        for timetable in language.timetables_of(definition, calendars)
    ]
    numbered = enumerate(merge(*lists, key=_seconds_of))
    unseen = (each for number, each in numbered if number >= skip or _seconds_of(each) > seconds)
    found = list(islice(unseen, request.size + 1))
    if len(found) <= request.size:
        return Page(found)
    next_seconds = _seconds_of(found.pop())
    shown = sum(_seconds_of(each) == next_seconds for each in found) + (skip if next_seconds == seconds else 0)
    return Page(found, next_seconds * _STARTS_A_SECOND + shown)


def timetables_of(definition: language.Workflow, unsaved: language.Calendars | None = None) -> list[Timetable]:
    """The definition need not be stored. The calendars in `unsaved` take the place of stored ones."""
    return language.timetables_of(definition, {**calendars_for([definition]), **(unsaved or {})})


def soonest_starts(workflow: str, timetables: Sequence[Timetable], count: int) -> list[ListedStart]:
    now = time.now()
    lists = [_listed(workflow, timetable, timetable.starts_after(now)) for timetable in timetables]
    return list(islice(merge(*lists, key=_seconds_of), count))


def check_days(first: date | None, last: date | None) -> None:
    for day in filter(None, (first, last)):
        if not FIRST_DAY <= day <= LAST_DAY:
            raise Invalid(f"{day} does not lie between the years {FIRST_DAY.year} and {LAST_DAY.year}.")
    if first and last and last < first:
        raise Invalid(f"until ({last}) lies before from ({first}).")


def scheduled_workflows(who: Principal, names: Sequence[str] = ()) -> dict[str, language.Workflow]:
    workflows = visible_workflows(who).filter(retired=False, version__data__has_key="schedule")
    if (selected := selected_workflows(who, names)) is not None:
        workflows = workflows.filter(id__in=selected)
    return dict(sorted(timings(workflows).items()))


def _listed(workflow: str, timetable: Timetable, starts: Iterator[Start]) -> Iterator[ListedStart]:
    for at, order_date, _ in starts:
        yield ListedStart(workflow, timetable.local(at), order_date, timetable.timezone, timetable.schedule.cron)


def _seconds_of(start: ListedStart) -> int:
    """Times in one zone compare by the wall clock, which is wrong in an hour that repeats."""
    return int((start.at - _CURSOR_ORIGIN).total_seconds())
