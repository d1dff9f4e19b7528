"""The rules of JS7's calendars, and the days that they give."""

from calendar import monthrange
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import groupby
from typing import Any, Literal

from importers.sources import Unreadable
from orchestration.language.dates import FIRST_DAY, LAST_DAY

from .nodes import Node

_ALL_MONTHS = frozenset(range(1, 13))
_WEEKDAY_CODES = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
Kind = Literal["dates", "weekdays", "monthdays", "nth_weekdays", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"]
_REPETITIONS: tuple[Kind, ...] = ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")


@dataclass(frozen=True)
class Rule:
    """`values` holds dates, weekdays from Monday as 0, days of the month, or pairs such as (-1, 4) for the last Friday.

    A day of the month that is counted from its end is negative. A repetition has its step, and counts from `first`.
    """

    kind: Kind
    values: frozenset[Any]
    first: date = FIRST_DAY
    last: date = LAST_DAY
    months: frozenset[int] = _ALL_MONTHS

    @property
    def step(self) -> int:
        return int(min(self.values))

    @property
    def is_plain_weekdays(self) -> bool:
        return self.kind == "weekdays" and self.months == _ALL_MONTHS

    def has(self, day: date) -> bool:
        return self.first <= day <= self.last and day.month in self.months and self._picks(day)

    def _picks(self, day: date) -> bool:
        if self.kind == "dates":
            return day in self.values
        if self.kind == "weekdays":
            return day.weekday() in self.values
        if self.kind in ("DAILY", "WEEKLY"):
            return (day - self.first).days % (self.step * (7 if self.kind == "WEEKLY" else 1)) == 0
        length = monthrange(day.year, day.month)[1]
        if self.kind == "monthdays":
            return not self.values.isdisjoint((day.day, day.day - length - 1))
        if self.kind == "nth_weekdays":
            places = (day.day + 6) // 7, -((length - day.day) // 7 + 1)
            return any((place, day.weekday()) in self.values for place in places)
        months = (day.year - self.first.year) * 12 + day.month - self.first.month
        is_its_month = months % (self.step * (12 if self.kind == "YEARLY" else 1)) == 0
        return is_its_month and day.day == min(self.first.day, length)

    def among(self, base: list[date]) -> Iterator[date]:
        """Yields the days that it picks as a schedule's restriction. That counts the days of the base calendar."""
        if self.kind == "monthdays":
            for _, of_month in groupby(base, lambda day: (day.year, day.month)):
                days = list(of_month)
                picked = (days[place - (place > 0)] for place in self.values if abs(place) <= len(days))
                yield from filter(self._is_within, picked)
        elif self.kind == "DAILY":
            yield from filter(self._is_within, [day for day in base if day >= self.first][:: self.step])
        elif self.kind in _REPETITIONS:
            open_days = set(base)
            for number in range(base[0].toordinal(), base[-1].toordinal() + 1) if base else ():
                if self.has(day := date.fromordinal(number)):
                    yield from [each for each in self._stand_ins(day) if each in open_days][:1]
        else:
            yield from filter(self.has, base)

    def _stand_ins(self, day: date) -> list[date]:
        """A repetition takes the base calendar's first day from its own on, within the week or the month."""
        if self.kind == "WEEKLY":
            return [day + timedelta(days=later) for later in range(7)]
        began_at_a_month_end = self.first.day == monthrange(self.first.year, self.first.month)[1]
        if day.day < self.first.day and not began_at_a_month_end:
            return []
        return [day.replace(day=later) for later in range(day.day, monthrange(day.year, day.month)[1] + 1)]

    def _is_within(self, day: date) -> bool:
        return self.first <= day <= self.last and day.month in self.months

    def as_rrule(self, among_weekdays: Collection[int] = ()) -> str:
        """With `among_weekdays`, days of the month are counted among those only. It does not take "dates"."""
        if self.kind == "weekdays":
            parts = ["FREQ=WEEKLY", f"BYDAY={weekday_codes(self.values)}"]
        elif self.kind == "monthdays" and 0 < len(among_weekdays) < len(_WEEKDAY_CODES):
            parts = ["FREQ=MONTHLY", f"BYDAY={weekday_codes(among_weekdays)}", f"BYSETPOS={_listed(self.values)}"]
        elif self.kind == "monthdays":
            parts = ["FREQ=MONTHLY", f"BYMONTHDAY={_listed(self.values)}"]
        elif self.kind == "nth_weekdays":
            days = ",".join(f"{place}{_WEEKDAY_CODES[weekday]}" for place, weekday in sorted(self.values))
            parts = ["FREQ=MONTHLY", f"BYDAY={days}"]
        else:
            parts = [f"FREQ={self.kind}"] + [f"INTERVAL={self.step}"] * (self.step > 1)
            if self.kind == "MONTHLY" and self.first.day > 28:  # A month that is too short has its last day instead.
                parts += [f"BYMONTHDAY={_listed(range(28, self.first.day + 1))}", "BYSETPOS=-1"]
        return ";".join(parts + [f"BYMONTH={_listed(self.months)}"] * (self.months != _ALL_MONTHS))


def weekday_codes(weekdays: Collection[int]) -> str:
    return ",".join(_WEEKDAY_CODES[each] for each in sorted(weekdays))


def _listed(numbers: Collection[int]) -> str:
    return ",".join(map(str, sorted(numbers, key=lambda number: (number < 0, number))))


def read_rules(frequencies: Node) -> tuple[Rule, ...]:
    """Takes `includes` or `excludes`. Rules that differ only in their values are merged."""
    merged: dict[Rule, frozenset[Any]] = {}
    repetitions = []
    for rule in _rules(frequencies):
        if rule.kind in _REPETITIONS:
            repetitions.append(rule)
        elif rule.values:
            alike = replace(rule, values=frozenset())
            merged[alike] = merged.get(alike, frozenset()) | rule.values
    return (*(replace(rule, values=values) for rule, values in merged.items()), *repetitions)


def _rules(node: Node) -> Iterator[Rule]:
    for holder in (node, *node.children("holidays")):
        holder.pass_over("nationalCalendar")  # This only says where the dates came from.
        yield Rule("dates", frozenset(_date(holder, written) for written in holder.list_of(str, "dates")))
    for each in node.children("weekdays"):
        yield Rule("weekdays", frozenset((day - 1) % 7 for day in _numbers(each, "days", 0, 7)), *bounds_of(each))
    for key, sign in (("monthdays", 1), ("ultimos", -1)):
        for each in node.children(key):
            yield Rule("monthdays", frozenset(sign * day for day in _numbers(each, "days", 1, 31)), *bounds_of(each))
            nth = frozenset(_nth_weekday(one, sign) for one in each.children("weeklyDays"))
            yield Rule("nth_weekdays", nth, *bounds_of(each))
    for each in node.children("repetitions"):
        kind = next((kind for kind in _REPETITIONS if kind == each.text("repetition")), None)
        if not kind or not each.text("from") or not 0 < (step := each.number("step") or 1) < 1000:
            raise Unreadable(each.place, "A repetition needs from, a step, and DAILY, WEEKLY, MONTHLY or YEARLY.")
        yield Rule(kind, frozenset([step]), *bounds_of(each))
    for each in node.children("months") if "months" in node.data and not _lists_numbers(node) else ():
        (first, last), months = bounds_of(each), frozenset(_numbers(each, "months", 1, 12)) or _ALL_MONTHS
        for rule in _rules(each):
            begins = rule.first if rule.kind in _REPETITIONS else max(first, rule.first)
            yield replace(rule, first=begins, last=min(last, rule.last), months=months)


def _lists_numbers(node: Node) -> bool:
    """An entry of `months` has a key `months` too, which lists their numbers."""
    return isinstance(node.data["months"], list) and not any(isinstance(each, Node) for each in node.data["months"])


def _nth_weekday(node: Node, sign: int) -> tuple[int, int]:
    day, week = node.number("day"), node.number("weekOfMonth")
    if day is None or not 0 <= day <= 7 or not week or not 1 <= week <= 5:
        raise Unreadable(node.place, "day must be from 0 to 7, and weekOfMonth from 1 to 5.")
    return sign * week, (day - 1) % 7


def _numbers(node: Node, key: str, least: int, most: int) -> list[int]:
    numbers = node.list_of(int, key)
    if not all(least <= number <= most for number in numbers):
        raise Unreadable(node.place, f"Each of {key} must be from {least} to {most}.")
    return numbers


def bounds_of(node: Node) -> tuple[date, date]:
    first, last = node.text("from"), node.text("to")
    return _date(node, first) if first else FIRST_DAY, _date(node, last) if last else LAST_DAY


def _date(node: Node, written: str) -> date:
    try:
        return min(max(date.fromisoformat(written), FIRST_DAY), LAST_DAY)
    except ValueError:
        raise Unreadable(node.place, f"{written[:40]!r} is not a date like 2027-12-24.") from None
