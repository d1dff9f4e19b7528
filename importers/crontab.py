"""Reads crontabs. Each line becomes a workflow that runs as it would under Debian's cron."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from orchestration.language import parse_addresses
from orchestration.language.zones import find_zone

from .conversion import Conversion, Draft
from .jobs import add_script, literal, set_variable
from .passwords import masked
from .sources import Place, Source, Unreadable

# Cron sets these unless the file does. HOME and LOGNAME come from the account, here as there.
_CRON_ENVIRONMENT = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}
_NICKNAMES = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually", "@reboot")
_POSIX_SHELLS = ("sh", "ash", "bash", "dash", "ksh", "mksh", "zsh")
_VARIABLE = re.compile(r"""(?:"([^"=]*)"|'([^'=]*)'|([^\s="']+))[ \t]*=[ \t]*(.*)""")
_TIME = re.compile(r"(@\w+|[0-9*]\S*(?:[ \t]+\S+){4})(?:[ \t]+(.*))?")
_END_OF_LEGEND = re.compile(r"^m\s+h\s+dom\s+mon\s+dow|command to be executed$|^\(Cron version")
_END_OF_STDIN = "END_OF_STDIN"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_RANGE = re.compile(r"(?:\*|(?P<first>\w+)-(?P<last>\w+))(?:/(?P<step>[0-9]{1,9}))?|(?P<single>\w+)")

# A workflow is named after the first word of its command that is none of these.
_COMMANDS_THAT_PREPARE = re.compile(r"cd|test|\[\[?|sleep|\.|source|export|umask|command|if|mkdir")
_WORDS_THAT_RUN_ANOTHER = re.compile(
    r"nice|ionice|nohup|flock|timeout|env|sudo|chronic|cronic|exec|then|(ba|da|k|z)?sh|(python|php|perl|ruby|node)[0-9.]*"
)


@dataclass(frozen=True)
class _Field:
    name: str
    least: int
    most: int
    longest_step: int
    words: tuple[str, ...] = ()

    def number(self, text: str) -> int | None:
        number = self.words.index(text) + self.least if text in self.words else None
        number = int(text) if re.fullmatch(r"[0-9]{1,9}", text) else number
        return number if number is not None and self.least <= number <= self.most else None


_FIELDS = (
    _Field("minute", 0, 59, 60),
    _Field("hour", 0, 23, 24),
    _Field("day of month", 1, 31, 31),
    _Field("month", 1, 12, 12, _MONTHS),
    _Field("day of week", 0, 7, 7, _WEEKDAYS),
)


def read(sources: list[Source], conversion: Conversion, *, timezone: str, system: bool = False) -> None:
    """With `system`, each line names a user before its command."""
    for source in sources:
        folder = PurePosixPath(source.name).stem if len(sources) > 1 else ""
        _Crontab(source, conversion, folder, timezone, system).read()


@dataclass
class _Crontab:
    source: Source
    conversion: Conversion
    folder: str
    timezone: str
    system: bool
    variables: dict[str, tuple[str, Place]] = field(default_factory=dict)
    paragraphs: list[list[str]] = field(default_factory=lambda: [[]])  # The comments since the last workflow.

    def read(self) -> None:
        last: Draft | None = None
        for number, text in enumerate(self.conversion.track("Reading", self.source.text.split("\n")), 1):
            line, place = text.lstrip(" \t"), self.source.at(number)
            if line.startswith("#"):
                self.paragraphs[-1].append(line.lstrip("#").strip())
                continue
            with self.conversion.reading():
                if variable := _VARIABLE.fullmatch(line):
                    self._set(variable, place)
                elif line.strip():
                    last = self._add_workflow(line, place)
            self.paragraphs.append([])
        if last:
            for paragraph in filter(any, self._take_comments()):
                last.comment("\n".join(paragraph), last.body, "steps")
            self._note_differences()

    def _set(self, variable: re.Match[str], place: Place) -> None:
        name, value = variable[1] or variable[2] or variable[3] or "", variable[4].rstrip(" \t")
        if value[:1] in ("'", '"'):
            value, closed, rest = value[1:].partition(value[0])
            if rest or not closed:
                raise Unreadable(place, f"Cron refuses the value of {name}: its closing quote must end the line.")
        # Debian's cron then trims the value again, and takes off a second pair of quotes.
        value = re.sub(r"""^(['"])(.*)\1$""", r"\2", value.rstrip(" \t"))
        if name != "LOGNAME":  # Cron does not let a file change it.
            self.variables[name] = value, place

    def _take_comments(self) -> list[list[str]]:
        """Returns the paragraphs of comments. The last stands right above this line, and may be empty."""
        paragraphs, self.paragraphs = self.paragraphs, [[]]
        return [_without_legend(paragraph) for paragraph in paragraphs]

    def _add_workflow(self, line: str, place: Place) -> Draft:
        time, user, rest = self._split(line, place)
        command, stdin = _command_and_stdin(rest)
        *comments, above = self._take_comments()
        name = _name_of(masked(command))
        excerpt = "\n".join([*(f"# {each}" for each in above), line])
        draft = self.conversion.add("workflow", f"{self.folder}/{name}", place, excerpt, is_our_name=True)
        # A line that is commented out describes nothing.
        draft.body["description"] = " ".join(each for each in above if each and not _looks_like_a_line(each))
        for paragraph in filter(any, [*comments, list(filter(_looks_like_a_line, above))]):
            draft.comment("\n".join(paragraph))
        if not self.system and command.split()[:1] == ["root"]:
            draft.todo(place, "The command begins with root. If this column names users, import with --system.")
        draft.body["schedule"] = self._schedule(time, draft)
        draft.body |= {"jobs": {name: self._job(command, stdin, user, draft)}, "steps": [name]}
        return draft

    def _split(self, line: str, place: Place) -> tuple[str, str | None, str]:
        """Returns a line's time, its user and the rest."""
        if not (parts := _TIME.fullmatch(line)):
            raise Unreadable(place, "This is neither NAME=VALUE nor five time fields and a command.")
        time, rest, user = " ".join(parts[1].split()).lower(), parts[2] or "", None
        if time.startswith("@") and time not in _NICKNAMES:
            raise Unreadable(place, f"Cron has no time {time}. It knows {', '.join(_NICKNAMES)}.")
        if self.system:
            user, rest = [*re.split(r"[ \t]+", rest, maxsplit=1), ""][:2]
            if not re.fullmatch(r"\w[\w.@-]*\$?", user):
                raise Unreadable(place, "With --system, a user's name must follow the time.")
        if not rest.strip() or rest.startswith(("*", "%")):
            raise Unreadable(place, "Five time fields must be followed by a command.")
        return time, user, rest

    def _schedule(self, time: str, draft: Draft) -> dict[str, Any] | None:
        if time == "@reboot":
            advice = "Have the machine submit this workflow as it starts, or make the command a service."
            draft.todo(draft.place, f"@reboot has no counterpart, so there is no schedule. {advice}")
            return None
        if not time.startswith("@"):
            time = " ".join(_checked_field(*each, draft) for each in zip(time.split(), _FIELDS, strict=True))
        if "RANDOM_DELAY" in self.variables:
            draft.todo(self.variables["RANDOM_DELAY"][1], "RANDOM_DELAY is not followed: orders start on time.")
        return {"cron": time, "timezone": self._zone(draft), "missed": "skip"}

    def _zone(self, draft: Draft) -> str:
        name, place = self.variables.get("CRON_TZ", ("", draft.place))
        try:
            zone = find_zone(name) if name else self.timezone
        except ValueError as error:
            draft.todo(place, f"CRON_TZ is not followed: {error}", draft.body, "schedule")
            return self.timezone
        if zone != self.timezone:
            self.conversion.note(place, "CRON_TZ is followed, as on Red Hat. Debian's cron ignores it.")
        return zone

    def _job(self, command: str, stdin: str, user: str | None, draft: Draft) -> dict[str, Any]:
        variables = {name: (value, draft.place) for name, value in _CRON_ENVIRONMENT.items()} | self.variables
        shell, home = variables["SHELL"][0], variables.get("HOME", ("", None))[0]
        job: dict[str, Any] = {"run": "", "shell": shell, "user": user, "directory": literal(home) or f"~{user or ''}"}
        if user:
            self.conversion.requires("user", user, draft.place)
        if not re.fullmatch(r"[\w./+-]+", shell):
            job["shell"] = _CRON_ENVIRONMENT["SHELL"]
            draft.todo(variables["SHELL"][1], "SHELL must be the path of a program, with no options.", job, "shell")
        elif stdin and PurePosixPath(shell).name not in _POSIX_SHELLS:
            draft.todo(draft.place, f"The text after % is given as a here-document, which {shell} may not know.", job)
        for name, (value, place) in variables.items():
            set_variable(job, name, value, draft, self.conversion, place)
        add_script(job, _script(command, stdin), draft, self.conversion, draft.place)
        # Cron does not stop what a command leaves running.
        job |= {"keep_processes": True, "mail": self._mail()}
        return job

    def _mail(self) -> dict[str, Any] | None:
        if "MAILTO" not in self.variables:
            return None
        recipients, place = self.variables["MAILTO"]
        try:
            return {"to": ", ".join(parse_addresses(recipients))}
        except ValueError as error:
            self.conversion.note(place, f"MAILTO is not followed, and the general mail settings hold: {error}.")
            return None

    def _note_differences(self) -> None:
        for message in (
            "Cron mails whatever a command prints. Here that goes to the run's log, and mail is sent for an exit code"
            " other than 0, which also puts the order on the error list.",
            "Besides cron's variables, a job gets those of its worker, and PATH begins with the folder of orchmon."
            " Cron added those of /etc/environment.",
        ):
            self.conversion.note(self.source.at(None), message)


def _without_legend(paragraph: list[str]) -> list[str]:
    """Leaves out the explanation that a new crontab begins with."""
    ends = [index + 1 for index, line in enumerate(paragraph) if _END_OF_LEGEND.search(line)]
    return paragraph[max(ends, default=0) :]


def _looks_like_a_line(comment: str) -> bool:
    return bool(re.match(r"(?:[0-9*][0-9*,/-]*\s+){3}\S+\s+\S+\s+\S|@[a-z]+\s", comment))


def _checked_field(text: str, kind: _Field, draft: Draft) -> str:
    """Returns the field in a spelling that means here what it meant to cron."""
    parts = []
    for part in text.split(","):
        found = _RANGE.fullmatch(part)
        numbers = [kind.number(each) for each in found.group("first", "last", "single") if each] if found else [None]
        if not found or None in numbers:
            message = f"Debian's cron has no {kind.name} {part}. Check what it is to mean."
            draft.todo(draft.place, message, draft.body, "schedule")
        elif len(numbers) == 2 and (numbers[0] or 0) > (numbers[1] or 0):
            message = f"The range {part} runs backwards, and crons differ in what they make of that."
            draft.todo(draft.place, message, draft.body, "schedule")
        elif int(found["step"] or 1) > kind.longest_step:
            # A leading * stays, because it decides how days combine and what happens when the clocks change.
            written, part = part, found["first"] or f"*/{kind.longest_step}"
            draft.note(draft.place, f"Cron counts the {kind.name} anew each time round, so {written} means {part}.")
        parts.append(part)
    return ",".join(parts)


def _command_and_stdin(text: str) -> tuple[str, str]:
    """The first % that is not escaped ends the command. Cron also halves a double backslash, but not in stdin."""
    command = re.match(r"(?:[^\\%]++|\\.?)*+", text)
    end = command.end() if command else 0
    stdin = re.sub(r"(?<!\\)%", "\n", text[end + 1 :]).replace("\\%", "%")
    return re.sub(r"\\([\\%])", r"\1", text[:end]), f"{stdin.removesuffix(chr(10))}\n" if stdin else ""


def _script(command: str, stdin: str) -> str:
    if re.match(r"[\s\ufeff]*#!", command):  # To cron's shell this is a comment. Here it would name an interpreter.
        command = f": {command}"
    if not stdin:
        return command
    end = _END_OF_STDIN
    while end in stdin:
        end += "_"
    return f"exec <<'{end}'\n{stdin}{end}\n{command}"


def _name_of(command: str) -> str:
    """Returns the name of the program that does the work, such as backup for `cd /srv && nice ./backup.sh`."""
    for part in re.split(r"&&|\|\||[;|({]", re.sub(r"[0-9&]?>+&? *\S+", "", command)):
        words = [word.strip("'\"") for word in part.split()]
        if words and not _COMMANDS_THAT_PREPARE.fullmatch(words[0]):
            for word in map(PurePosixPath, words):
                is_program = re.fullmatch(r"[A-Za-z_][\w.+-]*", word.name) and "=" not in str(word)
                if is_program and word.suffix != ".lock" and not _WORDS_THAT_RUN_ANOTHER.fullmatch(word.name):
                    return word.stem[:60]
    return "command"
