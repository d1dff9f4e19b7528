"""Builds the definitions of `model` while the grammar in composer.lark is being parsed."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple, TypeVar

from lark import Token, Transformer, v_args

from ..sources import Place, Unreadable
from . import model
from .blocks import Block
from .dates import DateReader
from .model import Days, Definition, Name, Remark

HI, GO = 100, 101
_MOST_DAYS_LATER = 365
P = TypeVar("P", bound=model.Part)


class Clause(NamedTuple):
    """A keyword's value, for the field with this name."""

    field: str
    value: Any


def _filled(part: P, clauses: Iterable[Any]) -> P:
    for clause in clauses:
        if isinstance(clause, list):
            _filled(part, clause)
        elif isinstance(current := getattr(part, clause.field), list):
            current.append(clause.value)
        elif current is None:
            setattr(part, clause.field, clause.value)
        elif current != clause.value:
            message = f"It gives its {clause.field.replace('_', ' ')} twice, and the first is used."
            part.remarks.append(Remark(part.place, message, changes_what_runs=clause.field != "description"))
    return part


def _text(token: str) -> str:
    """Only a quote is escaped, so the backslashes of a path or a shell command stay as they are."""
    if not token.startswith('"'):
        return str(token)
    return re.sub(r'\\(["\\])', lambda match: '"' if match[1] == '"' else match[0], token[1:-1])


def _clause(field: str, convert: Any = None) -> Any:
    """Returns the method for a keyword with one value or, without `convert`, for one that stands alone."""
    return lambda self, value=None: Clause(field, (None if value is None else convert(value)) if convert else True)


@v_args(inline=True)
class Builder(Transformer[Token, Any]):
    """Has a method for each rule of the grammar, which gets that rule's parts."""

    block: Block
    dates: DateReader

    def _place(self, token: Token) -> Place:
        return Place(self.block.place.file, (self.block.place.line or 1) + (token.line or 1) - 1)

    def _remark(self, token: Token, message: str, changes_what_runs: bool = True) -> Clause:
        return Clause("remarks", Remark(self._place(token), message, changes_what_runs))

    def _minutes(self, token: Token) -> int:
        hours, minutes = divmod(int(token), 100)
        if minutes > 59:
            raise Unreadable(self._place(token), f"{token} is not hours and minutes, written like 0130.")
        return hours * 60 + minutes

    def _date(self, token: Token) -> date:
        return self.dates.read(token, self._place(token))

    # Definitions

    def definitions(self, *definitions: Definition) -> list[Definition]:
        return list(definitions)

    def stream(self, name: Token, *parts: Any) -> list[Definition]:
        clauses = (Clause("jobs", each) if isinstance(each, model.Job) else each for each in parts)
        return [_filled(model.Stream(place=self.block.place, name=Name.parse(name)), clauses)]

    def job(self, name: Token, *clauses: Any) -> model.Job:
        return _filled(model.Job(place=self._place(name), name=Name.parse(name)), clauses)

    def run_cycle_group(self, name: Token, *clauses: Any) -> list[Definition]:
        return [_filled(model.RunCycleGroup(place=self.block.place, name=name.strip("/")), clauses)]

    def variable_table(self, name: Token, *clauses: Any) -> list[Definition]:
        return [_filled(model.VariableTable(place=self.block.place, name=name.strip("/")), clauses)]

    def parameters(self, *clauses: Any) -> list[Definition]:
        return [_filled(model.VariableTable(place=self.block.place, name="", is_default=True), clauses)]

    def variable(self, name: Token, value: Token) -> Clause:
        return Clause("variables", (str(name), _text(value), self._place(name)))

    def calendar(self, name: Token, about: Token | None, *dates: Token) -> model.Calendar:
        days = frozenset(map(self._date, dates))
        return model.Calendar(place=self._place(name), name=name.strip("/"), description=_text(about or ""), dates=days)

    def resource(self, name: Token, units: Token, about: Token | None) -> model.Resource:
        place, description = self._place(name), _text(about or "")
        return model.Resource(place=place, name=Name.parse(name), units=int(units), description=description)

    def global_prompt(self, name: Token, text: Token) -> model.GlobalPrompt:
        return model.GlobalPrompt(place=self._place(name), name=name.strip("/"), text=_text(text))

    # Keywords with one value, or with none

    description = _clause("description", _text)
    vartable = _clause("vartable", lambda name: name.strip("/"))
    is_default = _clause("is_default")
    zone = _clause("zone", str)
    is_draft = _clause("is_draft")
    carries_forward = _clause("carries_forward")
    matching = _clause("matching", str)
    limit = _clause("limit", int)
    on_overlap = _clause("on_overlap", str.upper)
    cycle_name = _clause("name", str)
    free_day_rule = _clause("free_day_rule", str.upper)
    priority = _clause("priority", lambda word: {"HI": HI, "GO": GO}.get(word.upper()) or min(int(word), GO))
    alias = _clause("alias", str)
    command = _clause("command", _text)
    task = _clause("task", str)
    task_type = _clause("task_type", str.upper)
    logon = _clause("logon", _text)
    recovery = _clause("recovery", str.upper)
    same_workstation = _clause("same_workstation")
    attempts = _clause("attempts", int)
    after = _clause("after", Name.parse)
    abend_prompt = _clause("abend_prompt", _text)
    is_nop = _clause("is_nop")

    def free_days(self, name: Token, *flags: Token) -> Clause:
        working = {flag.type for flag in flags}
        return Clause("free_days", model.FreeDays(name.strip("/"), "SATURDAY" in working, "SUNDAY" in working))

    def valid_from(self, day: Token) -> Clause:
        return Clause("valid_from", self._date(day))

    def valid_to(self, day: Token) -> Clause:
        return Clause("valid_to", self._date(day))

    def repeat_every(self, rate: Token) -> Clause:
        return Clause("repeat_every", self._minutes(rate))

    def success_condition(self, *parts: Token) -> Clause:
        return Clause("success_conditions", (parts[0].upper() if len(parts) > 1 else "", _text(parts[-1])))

    def other_condition(self, name: Token, expression: Token) -> Clause:
        return Clause("other_conditions", (name.upper(), _text(expression)))

    # Run cycles and times

    def run_cycle(self, keyword: Token, *clauses: Any) -> Clause:
        cycle = model.RunCycle(place=self._place(keyword), is_except=keyword.type == "EXCEPT")
        return Clause("cycles", _filled(cycle, clauses))

    def one_date(self, day: Token) -> Clause:
        return Clause("days", Days("date", day=self._date(day)))

    def rule(self, text: Token) -> Clause:
        return Clause("days", Days("rule", _text(text)))

    def word(self, name: Token, offset: tuple[int, str] | None) -> Clause:
        return Clause("days", Days("word", name.strip("/"), None, *offset or (0, "")))

    def group(self, name: Token, offset: tuple[int, str] | None) -> Clause:
        return Clause("days", Days("group", name.strip("/"), None, *offset or (0, "")))

    def offset(self, sign: Token, number: Token, unit: Token) -> tuple[int, str]:
        if int(number) > _MOST_DAYS_LATER:
            raise Unreadable(self._place(number), f"An offset is at most {_MOST_DAYS_LATER} days.")
        return int(sign + number), unit.type.removesuffix("S")

    def time(self, number: Token, *details: Any) -> model.Time:
        given = dict(each for each in details if isinstance(each, Clause))
        days, minutes = divmod(self._minutes(number), 24 * 60)
        if not 0 <= (days := days + given.get("days", 0)) <= _MOST_DAYS_LATER:
            raise Unreadable(self._place(number), f"A time lies from 0 to {_MOST_DAYS_LATER} days after its day.")
        is_absolute = any(isinstance(each, Token) for each in details)
        return model.Time(self._place(number), minutes, days, given.get("zone", ""), is_absolute)

    time_zone = _clause("zone", str)

    def days_later(self, sign: Token, number: Token, unit: Token | None = None) -> Clause:
        return Clause("days", int(sign + number))

    def times(self, *times: model.Time) -> tuple[model.Time, list[Clause]]:
        """Old releases took a list of times. Returns the first, and a remark on the others."""
        remark = Remark(times[0].place, "Only the first of a list of times is used.", changes_what_runs=True)
        return times[0], [Clause("remarks", remark)] if times[1:] else []

    def at(self, times: tuple[model.Time, list[Clause]]) -> list[Clause]:
        return [Clause("at", times[0]), *times[1]]

    def schedtime(self, times: tuple[model.Time, list[Clause]]) -> list[Clause]:
        return [Clause("schedtime", times[0]), *times[1]]

    def deadline(self, times: tuple[model.Time, list[Clause]]) -> list[Clause]:
        return [Clause("deadline", times[0]), *times[1]]

    def every_end(self, times: tuple[model.Time, list[Clause]]) -> list[Clause]:
        return [Clause("every_end", times[0]), *times[1]]

    def until(self, keyword: Token, times: tuple[model.Time, list[Clause]], action: Token | None) -> list[Clause]:
        until = model.Until(times[0], action.type if action else "SUPPR", is_checked_once=keyword.type == "JSUNTIL")
        return [Clause("until", until), *times[1]]

    def every(self, rate: Token) -> Clause:
        if not (minutes := self._minutes(rate)):
            raise Unreadable(self._place(rate), "EVERY needs a rate of at least a minute.")
        return Clause("every", minutes)

    # Dependencies

    def follows(self, *predecessors: model.Follows) -> list[Clause]:
        return [Clause("follows", each) for each in predecessors]

    def predecessor(self, name: Token, matching: str | None, *conditions: Token) -> model.Follows:
        words = tuple(each.strip("'").upper() for each in conditions)
        return model.Follows(self._place(name), str(name), matching, words)

    def matching_rule(self, keyword: Token) -> str:
        return keyword.type

    def interval(self, *edges: Token) -> str:
        return "INTERVAL"

    def join(self, keyword: Token, name: Token, how_many: Token, *parts: Any) -> list[Clause]:
        follows = [clause for part in parts if isinstance(part, list) for clause in part]
        if how_many.type == "ALL" or int(how_many) in (0, len(follows)):
            return follows
        message = f"JOIN {name} needs only {how_many} of its {len(follows)} predecessors. Here it waits for all."
        return [*follows, self._remark(keyword, message)]

    def need(self, units: Token | None, name: Token) -> Clause:
        return Clause("needs", model.Need(self._place(name), Name.parse(name), int(units or 1)))

    def file(self, file: Token, qualifier: Token | None) -> Clause:
        workstation, path = re.findall(r"(?s)(?:([\w/-]+)#)?(.+)", file)[0]
        test = qualifier[1:-1].strip() if qualifier else ""
        return Clause("opens", model.Opens(self._place(file), workstation.strip("/"), _text(path), test))

    needs = opens = definitions

    def prompts_asked(self, *prompts: Token) -> list[Clause]:
        found = (model.Prompt(self._place(each), _text(each), is_name=each.type == "NAME") for each in prompts)
        return [Clause("prompts", each) for each in found]

    # Keywords that have nothing to stand for them

    def for_monitoring(self, keyword: Token, value: Token | None = None) -> Clause:
        return self._remark(keyword, f"{keyword.upper()} is left out.", changes_what_runs=False)

    def start_condition(self, text: Token) -> Clause:
        return self._remark(text, "STARTCOND is left out. Give the workflow a `trigger`, or a `wait`.")

    def subset(self, name: Token, how: Token) -> list[Clause]:
        message = f"SUBSET {name} AND is left out, so the days of its run cycles add up."
        return [self._remark(name, message)] if how.type == "AND" else []

    def confirmed(self, keyword: Token) -> Clause:
        message = "CONFIRMED is left out, so the job's own result counts. Give its followers `approve` to ask a person."
        return self._remark(keyword, message)

    def kill_when_late(self, keyword: Token) -> Clause:
        return self._remark(keyword, "ONLATE KILL is left out, so the job is not stopped. Give it a `timeout`.")

    def duration_limit(self, keyword: Token, limit: Token, percent: Token | None, action: Token | None) -> Clause:
        does = action.upper() if action else "CONT"
        if keyword.type == "MAXDUR" and does == "KILL" and not percent:
            return Clause("kill_after", self._minutes(limit))
        if keyword.type == "MAXDUR" and does.startswith("CONT") and not percent:
            return Clause("warn_after", self._minutes(limit))
        return self._remark(keyword, f"{keyword.type} is left out.", changes_what_runs=not does.startswith("CONT"))
