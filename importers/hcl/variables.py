"""Fills in ^name^ and ${name} from a stream's variable tables.

HCL puts a value into the text of a command. Here it becomes a workflow's variable wherever the shell reads that in the
same way, and is written into the text otherwise.
"""

import re
from typing import Any

from orchestration.language.scope import BUILT_IN

from ..conversion import Conversion, Draft
from ..jobs import literal
from ..names import shell_name
from ..passwords import MASK, holds_password
from ..shell_quoting import Quoting, quoting_of
from ..sources import Place
from .export import Export, Variables
from .model import RunCycle, Stream

_REFERENCE = re.compile(r"(?<!\\)\^(?P<caret>[^\W\d][\w-]*)\^|\$\{(?P<brace>[^\W\d][\w-]*)\}")
_PLAIN_VALUE = re.compile(r"[\w./:,+@% -]*")
# Jobs get a workflow's variables in their environment, where these names mean something already.
_ENVIRONMENT = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|ENV|IFS|PWD|TERM|TZ|TMPDIR|LANG|MAIL|PS[0-9]|(?:LC|LD|BASH|ORCHMON|SECRET)_.*"
)


class VariableWriter:
    def __init__(self, stream: Stream, draft: Draft, export: Export, conversion: Conversion) -> None:
        self._draft, self._export, self._conversion = draft, export, conversion
        self._tables = [self._table(stream.vartable, stream.place), export.default_table]
        self._of_cycles = [self._table(cycle.vartable, cycle.place) for cycle in stream.cycles]
        self._declared: dict[str, str] = {}  # These are our names, by HCL's in capitals.
        self._written_out: set[str] = set()

    def in_script(self, script: str, job: dict[str, Any], place: Place) -> str:
        quoting = quoting_of(script) if _REFERENCE.search(script) else []

        def filled(match: re.Match[str]) -> str:
            if not (found := self._find(match, place, job)):
                return match[0]
            name, value, defined_at = found
            how, before = quoting[match.start()], script[match.start() - 1 : match.start()]
            is_expanded = how is not Quoting.UNKNOWN and before not in ("$", "\\")
            if holds_password(name, value):
                secret = self._conversion.secrets.add(name, value, defined_at)
                job["env"][variable := f"SECRET_{secret['secret']}"] = secret
                if not is_expanded or (how is Quoting.NONE and re.search(r"\s", value)):
                    self._draft.todo(place, f"The password {name} stands where a variable may not work.", job, "run")
                self._written_out.add(name.upper())
                return how.expansion_of(variable)
            if is_expanded and (ours := self._declare(name, value, script)):
                # Without quotes, the shell splits the value into words as it would split the text.
                return f"${{{ours}}}" if how is Quoting.NONE else how.expansion_of(ours)
            self._written_out.add(name.upper())
            return value

        return _REFERENCE.sub(filled, script)

    def in_template(self, text: str, place: Place) -> str:
        """Returns a text in which the language fills in $name, such as the path of a file."""
        pieces, position = [], 0
        for match in _REFERENCE.finditer(text):
            found = self._find(match, place)
            ours = found and not holds_password(*found[:2]) and self._declare(*found[:2], "")
            filled = f"${{{ours}}}" if ours else literal(self._value(match, place))
            pieces += [literal(text[position : match.start()]), filled]
            position = match.end()
        return "".join([*pieces, literal(text[position:])])

    def as_text(self, text: str, place: Place) -> str:
        return _REFERENCE.sub(lambda match: self._value(match, place), text)

    def write(self, schedules: list[tuple[dict[str, Any], RunCycle]]) -> None:
        """Gives each schedule the values of its run cycle's own table. Call it when all texts are filled in."""
        for schedule, cycle in schedules:
            table, values = self._table(cycle.vartable, cycle.place), {}
            for key in sorted(table.keys() & {*self._declared, *self._written_out}):
                name, value, _ = table[key]
                if value == (self._usual(key) or ("", ""))[1]:
                    continue
                if key in self._written_out or not _PLAIN_VALUE.fullmatch(value) or holds_password(name, value):
                    self._draft.todo(cycle.place, f"This run cycle's own value of {name} is left out.", schedule)
                else:
                    values[self._declared[key]] = value
            schedule["variables"] = values

    def _table(self, name: str | None, place: Place) -> Variables:
        if name and name.upper() not in self._export.tables:
            self._draft.todo(place, f"The variable table {name} is not in the input.")
        return self._export.tables.get(name.upper(), {}) if name else {}

    def _usual(self, key: str) -> tuple[str, str, Place] | None:
        return next((table[key] for table in self._tables if key in table), None)

    def _find(self, match: re.Match[str], place: Place, at: object = None) -> tuple[str, str, Place] | None:
        """A ${name} that no table has is the shell's own."""
        name = match["caret"] or match["brace"]
        if found := self._usual(name.upper()):
            return found
        if any(name.upper() in table for table in self._of_cycles):
            return name, "", place
        if match["caret"]:
            self._draft.todo(place, f"The variable {name} is not in the input, so ^{name}^ stays as it is.", at)
        return None

    def _value(self, match: re.Match[str], place: Place) -> str:
        if not (found := self._find(match, place)):
            return match[0]
        name, value, _ = found
        self._written_out.add(name.upper())
        if holds_password(name, value):
            self._draft.todo(place, f"The password {name} is left out, since only a job can have a secret.")
            return MASK
        return value

    def _declare(self, name: str, value: str, script: str) -> str | None:
        """Returns our name for the variable, or None if its value must be written into the text."""
        is_free = name == shell_name(name) and name not in BUILT_IN and not _ENVIRONMENT.fullmatch(name)
        is_the_scripts_own = re.search(rf"\${re.escape(name)}\b|\b{re.escape(name)}=", script)
        if not (is_free and _PLAIN_VALUE.fullmatch(value)) or is_the_scripts_own:
            return None
        self._draft.body["variables"][self._declared.setdefault(name.upper(), name)] = value
        return self._declared[name.upper()]
