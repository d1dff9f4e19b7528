"""Turns JS7's jobs into ours. A job that steps call with different arguments becomes several."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from importers.conversion import Conversion, Draft
from importers.jobs import add_script, is_fit_for_env
from importers.names import UniqueNames, path_name, plain_name
from importers.sources import Place, Unreadable
from orchestration.language import parse_addresses, show_duration

from . import scripts, values
from .admission import Admission, read_admission
from .expressions import parse_value
from .inventory import Entry, Inventory
from .nodes import Node, todo_for_unknown_keys
from .values import Scope, Value
from .variables import Variables, our_name

ALL_CODES = frozenset(range(256))
OUR_GRACE = 10
_SCRIPT_KINDS = ("ShellScriptExecutable", "ScriptExecutable")
_WITHOUT_COUNTERPART = {
    "warnOnErrWritten": "Output on stderr raises no warning here.",
    "warnIfShorter": "A run that is shorter than usual raises no warning here.",
    "documentationName": "The link to JS7's documentation is left out.",
    "documentationPath": "The link to JS7's documentation is left out.",
    "jobTemplate": "A job is no longer tied to its template. It has all that the template gave it.",
}


@dataclass(eq=False)
class UsedJob:
    """One of JS7's jobs, and what became of it."""

    name: str
    node: Node
    parallelism: int
    admission: Admission | None = None
    copies: dict[str, dict[str, Any]] = field(default_factory=dict)  # These are our jobs, by name.
    branches: set[tuple[int, ...]] = field(default_factory=set)  # Steps in these branches of forks run it.
    is_in_a_loop: bool = False


class Jobs:
    def __init__(
        self, entry: Entry, draft: Draft, variables: Variables, inventory: Inventory, conversion: Conversion
    ) -> None:
        self.definitions: dict[str, dict[str, Any]] = {}  # This is the workflow's key `jobs`.
        self.used: dict[str, UsedJob] = {}
        self._draft, self._variables, self._inventory, self._conversion = draft, variables, inventory, conversion
        self._nodes = entry.root.child("jobs")
        self._resources_of_all = entry.root.list_of(str, "jobResourceNames", "jobResourcePaths")
        self._names = UniqueNames()
        self._own_names = {name: self._names.take(plain_name(name)) for name in self._nodes.items()}
        self._scripts = {name: self._script_of(name) for name in self._own_names}
        returned = [name for script in self._scripts.values() for name in scripts.returned_names(script)]
        variables.add_undeclared(returned)
        variables.jobs_return_unnamed = any(map(scripts.returns_unnamed, self._scripts.values()))
        self._returned_names = {name: our_name(name) for name in returned if variables.is_defined(name)}

    def add(self, name: str, job: dict[str, Any]) -> str:
        """Adds a job that JS7 did not have, and returns its name."""
        name = self._names.take(plain_name(name))
        self.definitions[name] = job
        return name

    def for_step(self, step: Node, inner: Mapping[str, Value]) -> tuple[str, UsedJob | None]:
        """Returns the name of the job that an Execute.Named runs here."""
        name, label = step.text("jobName"), step.text("label")
        arguments = step.child("defaultArguments").items()
        if name not in self._own_names:
            job = _stand_in()
            self._draft.todo(step.place, f"The workflow has no job {name}.", job)
            return self.add(name, job), None
        node = self._nodes.child(name)
        if name not in self.used:
            self.used[name] = UsedJob(name, node, node.number("parallelism", "processLimit", "taskLimit") or 1)
            with self._variables.translating(f"The admission time of the job {name}", node.place):
                self.used[name].admission = read_admission(node)
        used, comments_before = self.used[name], len(self._draft.comments)
        own = {"js7JobName": values.constant(name), "js7Label": values.constant(label)}
        job = self._job(name, node, {**inner, **own}, node.child("defaultArguments").items() | arguments)
        if same := next((ours for ours, copy in used.copies.items() if copy == job), None):
            del self._draft.comments[comments_before:]
            return same, used
        ours = self._names.take(plain_name(f"{name}-{label}")) if used.copies else self._own_names[name]
        self.definitions[ours] = used.copies[ours] = job
        return ours, used

    def note_unused(self) -> None:
        for name in self._own_names:
            if name not in self.used:
                self._draft.note(self._nodes.child(name).place, f"No step runs the job {name}, so it is left out.")

    def _script_of(self, name: str) -> str:
        """Looks without asking, so that the keys of a job that no step runs are not reported."""
        executable = self._nodes.child(name).data.get("executable")
        script = executable.data.get("script") if isinstance(executable, Node) else None
        if not isinstance(script, str):
            return ""
        with self._variables.translating(f"An include in the job {name}", self._nodes.child(name).place):
            return scripts.with_includes(script, self._inventory)
        return script

    def _job(self, name: str, node: Node, inner: Mapping[str, Value], defaults: dict[str, Any]) -> dict[str, Any]:
        executable, job = node.child("executable"), _stand_in()
        if title := node.text("title"):
            self._draft.comment(title, job)
        job["workstation"] = self._workstation(node)
        kind = executable.text("TYPE")
        if kind in _SCRIPT_KINDS:
            self._add_environment(job, name, node, inner, defaults)
            self._add_script(job, name, executable)
        else:
            what = executable.text("className") or executable.text("internalType") or kind or "nothing"
            self._draft.todo(executable.place, f"The job {name} runs {what}, which is no script. Write one.", job)
            executable.items()
            node.pass_over("jobResourceNames", "jobResourcePaths")
        timeout, grace = node.number("timeout"), node.number("graceTimeout", "sigkillDelay")
        job["timeout"] = show_duration(timeout) if timeout else None
        job["grace"] = None if grace is None or grace == OUR_GRACE else show_duration(grace)
        job["warn_after"] = self._warn_after(node)
        has_own_codes = executable.raw("returnCodeMeaning")
        job["return_codes"] = _return_codes((executable if has_own_codes else node).child("returnCodeMeaning"))
        job["fail_on_stderr"] = node.flag("failOnErrWritten") or None
        job["mail"] = self._mail(node.child("notification"))
        job["keep_processes"] = True  # JS7 does not stop what a script leaves running.
        self._note_differences(node)
        return job

    def _workstation(self, node: Node) -> str | None:
        """A cluster of subagents is a pool here."""
        agent = node.text("agentName", "agentId", "agentPath")
        node.pass_over("withSubagentClusterIdExpr")
        name = node.text("subagentClusterId", "subagentSelectionId") or agent
        if written := node.text("subagentClusterIdExpr"):
            with self._variables.translating("A job's cluster of subagents", node.place, written):
                name = self._variables.scope(node.place, {}).value_of(parse_value(written)).as_constant()
        if not name:
            self._draft.todo(node.place, "A job names no agent, so it runs on the workflow's workstation.")
            return None
        self._conversion.requires("workstation", path_name(name), node.place)
        return path_name(name)

    def _add_script(self, job: dict[str, Any], name: str, executable: Node) -> None:
        script, place = self._scripts[name] if executable.text("script").strip() else "true", executable.place
        with self._variables.translating(f"What the job {name} returns", place, at=job):
            if script != (script := scripts.with_returns(script, self._returned_names)):
                self._draft.note(place, "The values that a job returns count only if the job succeeds.")
        add_script(job, script, self._draft, self._conversion, place)
        if scripts.is_for_windows(script):
            self._draft.todo(place, f"The script of the job {name} is for Windows, where no worker runs.", job)
        read = set(re.findall(r"\$\{?((?:JS7|SCHEDULER)_\w+)", script)) - set(re.findall(r"\b(\w+)=", script))
        for missing in sorted(read - {*job["env"], scripts.RETURN_VALUES}):
            self._draft.todo(place, f"The job {name} reads ${missing}, which only JS7's agent sets.", job)

    def _add_environment(
        self, job: dict[str, Any], name: str, node: Node, inner: Mapping[str, Value], defaults: dict[str, Any]
    ) -> None:
        """The job's own entries outrank those of its resources, and of these the first outranks the others."""
        executable, variables = node.child("executable"), self._variables
        entries: dict[str, tuple[object, Scope, Place]] = {}
        for reference in reversed(
            [*node.list_of(str, "jobResourceNames", "jobResourcePaths"), *self._resources_of_all]
        ):
            if resource := self._inventory.find("jobresource", reference):
                scope = variables.resource_scope(resource, inner)
                entries |= {key: (value, scope, resource.root.place) for key, value in self._used_of(resource, name)}
            else:
                self._draft.todo(node.place, f"The job resource {reference} is not in the input.", job)
        scope, own = variables.scope(node.place, inner, defaults), executable.child("env")
        if executable.flag("v1Compatible"):
            names = [*defaults, *variables.definitions]
            entries |= {f"SCHEDULER_PARAM_{each.upper()}": (f"$`{each}`", scope, own.place) for each in names}
        entries |= {key: (value, scope, own.place) for key, value in own.items().items()}
        for hidden in filter(variables.has_declared, defaults):
            self._draft.note(node.place, f"As in JS7, the workflow's variable {hidden} outranks a job's default.")
        for key, (written, scope, place) in entries.items():
            with variables.translating(f"The environment variable {key}", place, written, job):
                if is_fit_for_env(key, job, self._draft, place):
                    job["env"] |= variables.named_value(key, written, scope, place).as_env(key)

    def _used_of(self, resource: Entry, job_name: str) -> list[tuple[str, object]]:
        """JS7's standard resource gives dozens of variables, many of which would each take a command here."""
        entries = resource.root.child("env").items()
        resource.root.child("arguments", "variables").items()
        todo_for_unknown_keys(resource.root, self._draft)
        unused = [key for key in entries if key.startswith("JS7_") and key not in self._scripts[job_name]]
        if unused:
            message = "A job gets only those JS7_ variables of this resource that its own script names."
            self._conversion.note(resource.root.place, message)
        return [(key, value) for key, value in entries.items() if key not in unused]

    def _warn_after(self, node: Node) -> str | None:
        written = node.text("warnIfLonger").strip()
        if percent := re.fullmatch(r"([1-9][0-9]{0,3})%", written):
            return f"{1 + int(percent[1]) / 100:g}x"
        if clock := re.fullmatch(r"(?:([0-9]{1,2}):([0-9]{2}):)?([0-9]{1,7})s?", written):
            seconds = sum(int(part or 0) * size for part, size in zip(clock.groups(), (3600, 60, 1), strict=True))
            return show_duration(seconds) if seconds else None
        if written:
            self._draft.note(node.place, f"warnIfLonger {written} is left out. Give the job warn_after.")
        return None

    def _mail(self, notification: Node) -> dict[str, Any] | None:
        """A job's own settings replace the general ones, and without a recipient no mail is sent."""
        mail, events = notification.child("mail"), [each.lower() for each in notification.list_of(str, "types")]
        written = {key: mail.text(key) for key in ("to", "cc", "bcc")}
        if mail.flag("suppress"):
            return {"to": ""}
        if not events and not any(written.values()):
            return None
        try:
            addresses = {key: ", ".join(parse_addresses(text)) or None for key, text in written.items()}
        except ValueError as error:
            self._draft.note(mail.place, f"A job has the general mail settings and not its own: {error}.")
            return None
        return {"on": None if events == ["error"] else events, **addresses, "to": addresses["to"] or ""}

    def _note_differences(self, node: Node) -> None:
        for key, message in _WITHOUT_COUNTERPART.items():
            if node.raw(key):
                self._draft.note(node.place, message)
        if node.text("criticality") not in ("", "NORMAL"):
            self._draft.note(node.place, "A job's criticality is left out.")
        node.pass_over("isNotRestartable", "logLevel")


def _stand_in() -> dict[str, Any]:
    return {
        "run": "echo 'This job is not imported. See the TODO in its definition.' >&2; exit 1",
        "workstation": None,
        "env": {},
    }


def _return_codes(meaning: Node) -> dict[str, Any] | None:
    success, failure, warning = (_codes(meaning, key) for key in ("success", "failure", "warning"))
    if success is None:
        success = {0} if failure is None else set(ALL_CODES - failure)
    success -= warning or set()
    return {"success": None if success == {0} else _as_ranges(success), "warning": _as_ranges(warning or set()) or None}


def _codes(meaning: Node, key: str) -> set[int] | None:
    """Codes that no process can end with here are left out."""
    if (written := meaning.raw(key)) is None:
        return None
    codes: set[int] = set()
    for part in ",".join(map(str, written if isinstance(written, list) else [written])).split(","):
        if ends := re.fullmatch(r"(-?[0-9]{1,10})(?: *\.\. *(-?[0-9]{1,10}))?", part.strip()):
            codes.update(range(max(int(ends[1]), 0), min(int(ends[2] or ends[1]), max(ALL_CODES)) + 1))
        elif part.strip() not in ("", "none"):
            raise Unreadable(meaning.place, f"{key} must list return codes, as in 0,2..4.")
    return codes


def _as_ranges(codes: set[int]) -> str | int:
    firsts, lasts = (sorted(code for code in codes if code + step not in codes) for step in (-1, 1))
    ranges = (str(first) if first == last else f"{first}..{last}" for first, last in zip(firsts, lasts, strict=True))
    return min(codes) if len(codes) == 1 else ", ".join(ranges)
