"""Turns OPENS into waits for files, PROMPT into approvals, and NEEDS into resources."""

import re
import shlex
from typing import Any

from orchestration.language import LARGEST_CAPACITY

from ..conversion import Conversion, Draft
from ..names import path_name
from ..shell_quoting import Quoting, quoting_of
from .export import Export
from .model import Dependent, Name, Opens
from .workflow import Workflow

_LONGEST_QUESTION = 1000
_QUALIFIERS = {"": "-f %p", "notempty": "-s %p"}


def file_conditions(
    workflow: Workflow, part: Dependent, export: Export, conversion: Conversion
) -> list[dict[str, Any]]:
    conditions = []
    for opens in part.opens:
        workstation = opens.workstation or part.name.workstation or workflow.stream.name.workstation
        name = path_name(export.spelling_of(workstation)) if workstation else "default"
        conversion.requires("workstation", name, opens.place)
        is_usual = workstation.upper() == workflow.stream.name.workstation.upper()
        if condition := _file_condition(workflow, opens, conversion):
            conditions.append(condition | {"workstation": None if is_usual else name})
    return conditions


def _file_condition(workflow: Workflow, opens: Opens, conversion: Conversion) -> dict[str, Any] | None:
    draft, variables = workflow.draft, workflow.variables
    test = _QUALIFIERS.get(opens.qualifier.lower(), opens.qualifier)
    if test.split() in (["-f", "%p"], ["-f"]) and re.match(r"[/^]|\$\{", opens.path):
        return {"file": variables.in_template(opens.path, opens.place), "stable": "0s"}
    path = variables.as_text(opens.path, opens.place)
    if not path.startswith("/"):
        draft.todo(opens.place, f"OPENS {path} is left out, since its path does not begin with a slash.")
        return None
    test = variables.as_text(test if "%p" in test else f"{test} %p", opens.place)
    # Wildcards keep their meaning, and all else in the path is quoted, so that it cannot become a command.
    quoted = "".join(part if part in "*?" else shlex.quote(part) for part in re.split(r"([*?])", path) if part)
    quoting = quoting_of(test)
    if quoted != path and any(quoting[each.start()] is not Quoting.NONE for each in re.finditer("%p", test)):
        draft.todo(opens.place, f"OPENS {path} is left out, since that path cannot be put into its test safely.")
        return None
    command = f"test {test.replace('%p', quoted)}"
    if conversion.secrets.hide_in_script(command, opens.place).script != command:
        draft.todo(opens.place, "This OPENS is left out, since its test has a password in it.")
        return None
    draft.note(opens.place, "The test of OPENS runs as the worker's user, every 30 seconds.")
    return {"command": command}


def approval(workflow: Workflow, part: Dependent, export: Export, at: object) -> dict[str, Any]:
    """Returns the keys that ask a person, or none."""
    draft, questions = workflow.draft, []
    if part.priority == 0 or getattr(part, "limit", None) == 0:
        keyword = "PRIORITY" if part.priority == 0 else "LIMIT"
        draft.note(part.place, f"With {keyword} 0, HCL starts nothing until a person acts. Here that is an approval.")
        questions.append(f"Start {part.name.name.replace('$', '$$')}?")
    for prompt in part.prompts:
        text = prompt.text
        if prompt.is_name and (found := export.prompts.get(text.strip("/").upper())):
            text = found.text
        if prompt.is_name:
            what = "is answered for each job or order by itself" if found else "is not in the input"
            draft.note(prompt.place, f"The global prompt {prompt.text} {what}.")
        words = " ".join(text.replace("\\n", " ").split())
        if words.startswith(":"):
            draft.note(prompt.place, "A prompt that needs no answer is kept as a comment.")
            draft.comment(f"PROMPT: {words[1:].strip()}", at)
        else:
            question = workflow.variables.in_template(words.removeprefix("!").strip(), prompt.place)
            questions.append(question.replace("\\^", "^") or "Go on?")
    return {"approve": " ".join(questions)[:_LONGEST_QUESTION], "self_approval": True} if questions else {}


class Resources:
    def __init__(self, export: Export, conversion: Conversion) -> None:
        self._export, self._conversion = export, conversion
        self._drafts: dict[tuple[str, str], Draft] = {}
        for key, resource in export.resources.items():
            draft = self._drafts[key] = conversion.add("resource", _path(resource.name), resource.place)
            capacity = min(resource.units, LARGEST_CAPACITY)
            draft.body |= {"description": resource.description, "capacity": capacity if capacity > 1 else None}
            for comment in resource.comments:
                draft.comment(comment)

    def needs(self, workflow: Workflow, part: Dependent) -> str | dict[str, int] | None:
        amounts: dict[str, int] = {}
        for need in (each for each in part.needs if each.units):
            name = need.resource.on(part.name.workstation or workflow.stream.name.workstation)
            defined = self._export.resources.get(name.key) or self._export.resources.get(Name("", name.name).key)
            key = defined.name.key if defined else name.key
            if key not in self._drafts:
                self._drafts[key] = self._conversion.add("resource", _path(name), need.place)
            draft = self._drafts[key]
            units = amounts.get(draft.name, 0) + need.units
            if not defined:
                capacity = min(max(draft.body.get("capacity") or 1, units), LARGEST_CAPACITY)
                draft.body["capacity"] = capacity if capacity > 1 else None
                draft.note(need.place, f"The resource {name} is not in the input, and gets as many units as one need.")
            elif defined.units < units:
                message = f"It needs {units} of {name}, which has {defined.units}. In HCL it waits for more."
                workflow.draft.todo(need.place, message)
            amounts[draft.name] = min(units, draft.body["capacity"] or 1)
        return next(iter(amounts)) if list(amounts.values()) == [1] else amounts or None


def _path(name: Name) -> str:
    return f"{name.workstation}/{name.name}".strip("/")
