"""Keeps a skip, hold or early start with its planned start when an edit moves that start to another time."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from itertools import groupby
from operator import attrgetter

from orchestration.db import time
from orchestration.language import Start, Timetable
from orchestration.models import StartDecision

# A start that is over can still be moved into the future, but not by more than a closed stretch of a calendar.
FOLLOWED_FOR = timedelta(days=40)

# It takes a time, and returns where a change of calendar or zone has moved the start that was there.
MovedTo = Callable[[datetime], Start | None]


def recent(workflow_ids: Sequence[int], now: datetime) -> dict[int, list[StartDecision]]:
    """Returns the decisions that an edit can affect, by workflow and in the sequence of their dates."""
    rows = StartDecision.objects.filter(workflow_id__in=workflow_ids, planned_start__gt=now - FOLLOWED_FOR)
    in_sequence = rows.order_by("workflow_id", "order_date", "planned_start")
    return {workflow_id: list(group) for workflow_id, group in groupby(in_sequence, attrgetter("workflow_id"))}


def follow(
    decisions: Sequence[StartDecision], old: Sequence[Timetable], new: Sequence[Timetable], moved_to: MovedTo
) -> list[str]:
    """Takes one workflow's decisions, and returns a note on each that has moved to a time ahead.

    A decision whose start has gone with none in its place stays as it is, and counts again if that start returns.
    """
    taken, notes = {each.planned_start for each in decisions}, []
    for day, of_one_day in groupby(decisions, attrgetter("order_date")):
        before, after = _starts_for(old, day), _starts_for(new, day)
        added = sorted(after.keys() - before.keys())
        gone = sorted(before.keys() - after.keys())
        for decision in of_one_day:
            moment = decision.planned_start
            if moment in after:
                continue
            successor = _start_at(new, moment) or moved_to(moment)
            if not successor and (new_time := _stand_in(moment, gone, added, taken)):
                successor = after[new_time]
            if successor and (successor.at == moment or successor.at not in taken):
                decision.planned_start, decision.order_date = successor.at, successor.order_date
                decision.save(update_fields=["planned_start", "order_date"])
                taken = taken - {moment} | {successor.at}
                if successor.at != moment and successor.at > time.now():
                    notes.append(_note(decision, new[successor.schedule]))
    return notes


def _starts_for(timetables: Sequence[Timetable], day: date) -> dict[datetime, Start]:
    return {start.at: start for each in timetables for start in each.starts(day, day)}


def _start_at(timetables: Sequence[Timetable], moment: datetime) -> Start | None:
    return next(filter(None, (each.start_at(moment) for each in timetables)), None)


def _stand_in(moment: datetime, gone: list[datetime], added: list[datetime], taken: set[datetime]) -> datetime | None:
    """If a day has as many starts as before, they are paired in sequence. Otherwise the nearest new one stands in."""
    if len(gone) == len(added) and moment in gone:
        return added[gone.index(moment)]
    return min((each for each in added if each not in taken), key=lambda each: abs(each - moment), default=None)


def _note(decision: StartDecision, timetable: Timetable) -> str:
    start = f"the start at {timetable.show(decision.planned_start)}"
    if decision.orders:
        return f"{start} is left out: it has order {decision.orders[0]} already."
    return f"{start} takes the place of one that {decision.decided_by} has skipped, and is skipped too."
