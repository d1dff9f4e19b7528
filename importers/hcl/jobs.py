"""Turns HCL's job definitions into the `jobs` of one workflow."""

import re
from typing import Any
from xml.etree import ElementTree

from orchestration.language.values import show_codes

from ..conversion import Conversion, Draft
from ..jobs import add_script, literal
from ..names import UniqueNames, path_name, plain_name
from .export import Export
from .model import Job, Name
from .return_codes import codes_for
from .schedules import report_remarks
from .settings import show_minutes
from .variables import VariableWriter

_SHELL_TASK_TYPES = (None, "UNIX", "OTHER", "BROKER", "UNIXSCRIPT")
_WINDOWS_COMMAND = re.compile(r'(?i)\s*"?(?:[a-z]:[\\/]|\\\\\w|cmd(?:\.exe)?\s+/[ck]\b|powershell\b)')
_HCL_PROGRAM = re.compile(r"(?<![\w.-])(?:conman|datecalc|parms|optman|planman|jobprop|JnextPlan|MakePlan)(?![\w./-])")
_HCL_VARIABLE = re.compile(r"\$\{?(UNISON_?[A-Z_]+)")
_NO_COMMAND = "echo 'This job was not imported. See the TODO in its definition.' >&2; exit 1"


class JobWriter:
    def __init__(
        self, workstation: str, draft: Draft, variables: VariableWriter, export: Export, conversion: Conversion
    ) -> None:
        """`workstation` is the stream's."""
        self._workstation, self._draft, self._variables = workstation, draft, variables
        self._export, self._conversion = export, conversion
        self._names = UniqueNames()
        self._recovery_jobs: dict[tuple[str, str], str] = {}
        self._to_recover: list[tuple[dict[str, Any], Job, str]] = []
        self.definitions: dict[str, Job] = {}  # These are by our names.
        self.used: list[Job] = []  # These are the same as the export has them.

    def add(self, statement: Job) -> str:
        """Adds the job that a stream's statement names or defines, and returns our name for it."""
        name = self._names.take(plain_name(statement.alias or statement.name.name.rpartition("/")[2]))
        definition = statement if statement.is_definition else self._export.job(statement.name, self._workstation)
        workstation = statement.name.workstation or (definition and definition.name.workstation) or self._workstation
        job: dict[str, Any] = {"run": _NO_COMMAND, "workstation": self._own_workstation(workstation, statement)}
        self._draft.body["jobs"][name] = job
        if statement.is_nop:
            self.used += [definition] if definition else []
            job["run"] = "true"
            self._draft.comment("NOP: HCL does not run this job's command.", job)
        elif definition:
            self.used.append(definition)
            definition = self.definitions[name] = definition.amended_by(statement)
            self._define(job, definition)
            self._to_recover.append((job, definition, workstation))
        else:
            self._draft.todo(statement.place, f"The job {statement.name} is not in the input.", job)
        job["timeout"] = show_minutes(statement.kill_after) if statement.kill_after else None
        job["warn_after"] = show_minutes(statement.warn_after) if statement.warn_after else None
        return name

    def add_marker(self, leader: str) -> str:
        """Adds a job that does nothing, to run behind another. Returns its name."""
        name, jobs = self._names.take(f"{leader[:90]}-ended"), self._draft.body["jobs"]
        jobs[name] = {"run": "true", "workstation": jobs[leader]["workstation"]}
        return name

    def add_recovery(self) -> None:
        """Call it after the stream's own jobs are added, so that those get their names first."""
        for job, definition, workstation in list(self._to_recover):
            words = [(definition.recovery or "STOP").lower()]
            if words == ["rerun"]:
                words += ["same_workstation"] * bool(definition.same_workstation)
                if definition.repeat_every:
                    words.append("repeatevery {:02}{:02}".format(*divmod(definition.repeat_every, 60)))
                if (definition.attempts or 1) > 1:
                    words.append(f"for {definition.attempts} attempts")
            if definition.after:
                words.append(f"after {self._recovery_job(definition.after.on(workstation), definition)}")
            if definition.abend_prompt is not None:
                self._report_abend_prompt(job, definition, has_recovery=words != ["stop"])
            job["recovery"] = None if words == ["stop"] else " ".join(words)

    def _recovery_job(self, name: Name, of: Job) -> str:
        if name.key not in self._recovery_jobs:
            self._recovery_jobs[name.key] = self.add(Job(place=of.place, name=name))
        return self._recovery_jobs[name.key]

    def _report_abend_prompt(self, job: dict[str, Any], definition: Job, has_recovery: bool) -> None:
        self._draft.comment(f"ABENDPROMPT: {definition.abend_prompt}", job)
        if has_recovery and not (definition.abend_prompt or "").startswith(":"):
            message = "ABENDPROMPT is left out, so the recovery asks nobody. Without `recovery`, a person decides."
            self._draft.todo(definition.place, message, job, "recovery")
        else:
            self._draft.note(definition.place, "ABENDPROMPT is kept as a comment. A failure is notified as any other.")

    def _own_workstation(self, workstation: str, statement: Job) -> str | None:
        name = path_name(self._export.spelling_of(workstation)) if workstation else "default"
        self._conversion.requires("workstation", name, statement.place)
        return None if workstation.upper() == self._workstation.upper() else name

    def _define(self, job: dict[str, Any], definition: Job) -> None:
        draft, place = self._draft, definition.place
        job |= {"user": None, "directory": None, "env": {}}
        for line in filter(None, [definition.description, *definition.comments]):
            draft.comment(line, job)
        report_remarks(definition, draft, job)
        script, user, directory = definition.command, definition.logon, None
        if definition.task and not script:
            script, user, directory = self._read_task(job, definition)
        elif not script or not script.strip():
            draft.todo(place, f"The job {definition.name} has no command.", job)
        if script and script.strip():
            self._add_script(job, script, definition)
        if user and (user := self._variables.as_text(user, place).strip()) and not user.startswith("^"):
            job["user"] = user
            self._conversion.requires("user", user, place)
        job["directory"] = (
            self._variables.in_template(directory, place) if directory else literal(f"~{job['user'] or ''}")
        )
        self._add_return_codes(job, definition)

    def _add_script(self, job: dict[str, Any], script: str, definition: Job) -> None:
        draft, place = self._draft, definition.place
        script = self._variables.in_script(script, job, place)
        if script.lstrip().startswith("#!") and not definition.task:
            script = f":\n{script}"  # To HCL's shell this line is a comment, and it must not choose an interpreter.
        add_script(job, script, draft, self._conversion, place)
        if definition.task_type == "WINDOWS" or _WINDOWS_COMMAND.match(script):
            draft.todo(place, "This job is for Windows, and workers run on Linux or macOS.", job, "run")
        elif definition.task_type not in _SHELL_TASK_TYPES:
            draft.todo(place, f"A job of the type {definition.task_type} is not a shell command.", job, "run")
        if program := _HCL_PROGRAM.search(script):
            draft.todo(place, f"The command seems to use {program[0]}, which is a part of HCL.", job, "run")
        for name in dict.fromkeys(_HCL_VARIABLE.findall(script)):
            if name == "UNISON_SCHED_DATE":
                job["env"][name] = "${order_date:%Y%m%d}"
                draft.note(place, "UNISON_SCHED_DATE is the order's date, written like 20271231.")
            else:
                draft.todo(place, f"The command uses {name}, which only HCL sets.", job, "run")

    def _read_task(self, job: dict[str, Any], definition: Job) -> tuple[str | None, str | None, str | None]:
        """Returns the script, the user and the directory of a JSDL job of the type `executable`."""
        text = definition.task or ""
        try:
            # A job definition has no DOCTYPE, and its entities could expand without end.
            root = ElementTree.fromstring(text if "<!DOCTYPE" not in text else "")
        except ElementTree.ParseError:
            self._draft.todo(definition.place, "The XML of this job's TASK cannot be read.", job)
            return None, None, None
        executable = root.find(".//{*}executable")
        script = None if executable is None else executable.findtext("{*}script")
        if executable is None or not script:
            self._draft.todo(definition.place, "Of the jobs with a TASK, only those with a script are imported.", job)
            return None, None, None
        others = {child.tag.rpartition("}")[2] for child in executable} - {"script", "credential"}
        for what in sorted(others | ({"input", "output", "error", "path"} & executable.attrib.keys())):
            self._draft.todo(definition.place, f"The part `{what}` of this job's TASK is left out.", job)
        return script, executable.findtext("{*}credential/{*}userName"), executable.get("workingDirectory")

    def _add_return_codes(self, job: dict[str, Any], definition: Job) -> None:
        success: set[int] = set()
        for _, condition in definition.success_conditions:
            if not (codes := codes_for(condition)):
                message = f"The condition for success {condition} is left out, since it names no code from 0 to 255."
                self._draft.todo(definition.place, message, job)
            success |= codes or set()
        if success - {0}:
            job["return_codes"] = {"success": written_codes(success)}


def written_codes(codes: set[int]) -> int | str:
    return min(codes) if len(codes) == 1 else show_codes(codes)
