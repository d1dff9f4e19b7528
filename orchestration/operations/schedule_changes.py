"""Makes the stored next starts follow an apply that has changed workflows or calendars."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby
from typing import NamedTuple

from django.db.models import Max

from orchestration import language
from orchestration.db import time
from orchestration.engine.states import OPEN
from orchestration.language import Calendars, Start, Timetable, timetables_of
from orchestration.language.calendar_checks import deadline_fault
from orchestration.models import Calendar, NextStart, Order, Workflow
from orchestration.models.calendars import definitions_of
from orchestration.refusals import WrongState

from . import moved_decisions, next_starts

Key = tuple[str, str]
# An edit can move a start across the present moment. Such starts are looked for within this many days, in schedules
# with up to this many times a day.
MOVES_WITHIN, MOST_TIMES_A_DAY = timedelta(days=40), 24


class _Change(NamedTuple):
    cause: Key  # This is the document that the change's notes are shown with.
    name: str
    old: Sequence[Timetable]
    new: Sequence[Timetable]


def stored_calendars() -> Calendars:
    return definitions_of(Calendar.objects.all())


def follow(
    edits: Sequence[tuple[language.Document, language.Definition | None]], old_calendars: Calendars
) -> dict[Key, list[str]]:
    """Takes each changed document with the definition that it replaced. Returns notes on what that does to starts."""
    calendars = stored_calendars()
    workflows: dict[str, tuple[Key, language.Definition | None, language.Workflow]] = {}
    changed_calendars = {name for name, each in old_calendars.items() if each.written() != calendars[name].written()}
    for name, calendar, definition in _users_of(changed_calendars):
        workflows[name] = ("calendar", calendar), definition, definition
    for document, old in edits:
        if isinstance(document.definition, language.Workflow):
            workflows[document.name] = ("workflow", document.name), old, document.definition

    changes = {}
    rows = Workflow.objects.filter(name__in=workflows).order_by("id").select_for_update(no_key=True)
    for workflow_id, name in rows.values_list("id", "name"):
        cause, old, new = workflows[name]
        if cause[0] == "calendar" and (fault := deadline_fault(new, calendars)):
            raise WrongState(f"This would break the deadline of {name}: {fault}. Change both in one apply.")
        old_timetables = timetables_of(old, old_calendars) if isinstance(old, language.Workflow) else []
        changes[workflow_id] = _Change(cause, name, old_timetables, timetables_of(new, calendars))
    return _replace_next_starts(changes)


def _users_of(calendars: set[str]) -> Iterator[tuple[str, str, language.Workflow]]:
    """Yields each workflow that depends on one of these calendars, with the name of that calendar."""
    for workflow in Workflow.objects.filter(retired=False).select_related("version") if calendars else ():
        definition = workflow.version.definition  # `graph` would cache a version that may yet be rolled back.
        assert isinstance(definition, language.Workflow)
        if used := calendars.intersection(name for _, name in definition.calendar_references()):
            yield workflow.name, min(used), definition


def _replace_next_starts(changes: Mapping[int, _Change]) -> dict[Key, list[str]]:
    stored = NextStart.objects.filter(workflow_id__in=changes)
    old_rows = {(row.workflow_id, row.index): row for row in stored}
    stored.delete()
    scheduled = Order.objects.filter(workflow_id__in=changes, state__in=OPEN, submitted_by=next_starts.SUBMITTED_BY)
    last_open = dict(scheduled.values_list("workflow_id").annotate(Max("id")))
    now, rows, notes = time.now(), [], defaultdict[Key, list[str]](list)
    decisions = moved_decisions.recent(list(changes), now)
    for workflow_id, change in changes.items():
        predecessors = _predecessors(change)
        if workflow_id in decisions:
            moved_to = partial(_moved_to, change, predecessors)
            moves = moved_decisions.follow(decisions[workflow_id], change.old, change.new, moved_to)
            notes[change.cause] += [f"{change.name}: {note}" for note in moves]
        for timetable in change.new:
            old = predecessors.get(timetable.index)
            if old and (row := old_rows.get((workflow_id, old.index))):
                row.pk, row.index, row.timetable = None, timetable.index, timetable
                notes[change.cause] += [f"{change.name}: {note}" for note in _carry_over(row, old, now)]
            else:
                row = NextStart(workflow_id=workflow_id, index=timetable.index, last_order=last_open.get(workflow_id))
                row.timetable = timetable
                next_starts.move_past(row, now, now)
            if row.due_at == NextStart.NEVER:
                notes[change.cause].append(f"{change.name}: the schedule '{row.schedule.cron}' has no start left.")
            rows.append(row)
    NextStart.objects.bulk_create(rows)
    return notes


def _predecessors(change: _Change) -> dict[int, Timetable]:
    """Pairs schedules, by index, with old ones that had the same times, so that an edit loses no time that is due."""
    keys: list[Callable[[Timetable], object]] = [
        lambda each: repr(each.schedule.written()),
        lambda each: (each.schedule.cron, each.timezone),
    ]
    pairs: dict[int, Timetable] = {}
    for key_of in keys:
        paired = set(pairs.values())
        unpaired = {key_of(old): old for old in change.old if old not in paired}
        for new in change.new:
            if new.index not in pairs and (key := key_of(new)) in unpaired:
                pairs[new.index] = unpaired.pop(key)
    return pairs


def _carry_over(row: NextStart, old: Timetable, now: datetime) -> list[str]:
    """Puts a row under its new timetable. Returns notes on the starts that the edit has moved across the present."""
    if next_starts.is_stale(row, now):
        row.due_at = min(row.due_at, now)  # The scheduler mends it, and reports what the clock did.
        return []
    dealt_with = min(now, row.due_at - timedelta(seconds=1))
    done, owed, notes = set(), set(), []
    for before, after in _moved_starts(old, row.timetable, now):
        has_fired = next_starts.end_of_fired_span(row, before.at) is not None
        if has_fired and after.at > dealt_with:
            done.add(after.at)
            notes.append(f"the start at {row.timetable.show(after.at)} is left out: it ran at {old.show(before.at)}.")
        elif not has_fired and after.at <= dealt_with < before.at:
            owed.add(after.at)
            notes.append(f"a start has moved to {row.timetable.show(after.at)}, which has passed, so it runs at once.")
    _leave_out(row, done, dealt_with)
    for moment in owed:
        next_starts.add_span(row, moment, moment)
    row.owed = sorted({*row.owed, *(int(moment.timestamp()) for moment in owed)})
    next_starts.move_past(row, dealt_with, now)
    if row.owed:
        row.due_at = min(row.due_at, now)
    return list(dict.fromkeys(notes))


def _moved_starts(old: Timetable, new: Timetable, now: datetime) -> list[tuple[Start, Start]]:
    """Pairs each start that has gone with the new one that stands for the same time of the cron line."""
    if not _may_move_starts(old, new) or new.times_a_day > MOST_TIMES_A_DAY:
        return []
    delays = [timedelta(days=each.schedule.days_later) for each in (old, new)]
    days = now.date() - max(delays) - MOVES_WITHIN, now.date() - min(delays) + MOVES_WITHIN
    before, after = ({(start.at, start.order_date): start for start in each.starts(*days)} for each in (old, new))
    gone = {cron_time: before[key] for key in before.keys() - after for cron_time in old.cron_times_of(before[key])}
    added = [after[key] for key in sorted(after.keys() - before)]
    pairs = [(gone[cron_time], start) for start in added for cron_time in new.cron_times_of(start) if cron_time in gone]
    return [(old_start, new_start) for old_start, new_start in pairs if old_start.at != new_start.at]


def _moved_to(change: _Change, predecessors: Mapping[int, Timetable], moment: datetime) -> Start | None:
    """Returns the new start that stands for the same time of the cron line as the one that was at `moment`."""
    moves = (move for index, old in predecessors.items() for move in _moved_starts(old, change.new[index], moment))
    return next((after for before, after in moves if before.at == moment), None)


def _may_move_starts(old: Timetable, new: Timetable) -> bool:
    moves_closed_days = not {old.schedule.if_closed, new.schedule.if_closed} <= {"skip", "run"}
    return moves_closed_days or old.zone != new.zone or old.schedule.days_later != new.schedule.days_later


def _leave_out(row: NextStart, moments: set[datetime], after: datetime) -> None:
    """Times that follow each other share a span, since a row keeps only a few spans."""
    if moments:
        for is_left_out, group in groupby(row.timetable.times_between(after, max(moments)), moments.__contains__):
            if is_left_out:
                times = list(group)
                next_starts.add_span(row, times[0], times[-1])
