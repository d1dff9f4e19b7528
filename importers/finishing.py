"""Writes the drafts as YAML, and checks them as `apply` would on an empty installation.

A part that the language refuses becomes a comment with a TODO, so the result can always be applied.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from orchestration import language
from orchestration.language import Calendar, Document, Fault, Faults, Workflow
from orchestration.language.calendar_checks import calendar_faults

from . import yaml_text
from .conversion import Conversion, Draft, Level, Remark
from .names import UniqueNames, file_stem
from .report import Report
from .sources import Place

_FOLDERS = {"workflow": "", "calendar": "calendars/", "resource": "resources/"}
_UNFINISHED = "This workflow is not fully imported. See the TODO comments in its definition."
_FIRST_KEYS = ("description", "enabled")


@dataclass(frozen=True)
class Written:
    path: str  # This is relative to the folder that gets the files.
    text: str
    document: Document
    place: Place
    excerpt: str
    remarks: list[Remark]

    @property
    def has_todo(self) -> bool:
        return any(remark.level is Level.TODO for remark in self.remarks)


@dataclass(frozen=True)
class Imported:
    files: list[Written]
    report: Report


def finish(conversion: Conversion) -> Imported:
    checker = _Checker(conversion)
    # Calendars go first, because workflows are checked against them.
    for draft in conversion.track("Writing", sorted(conversion.drafts, key=lambda draft: draft.kind == "workflow")):
        checker.write(draft)
    checker.check_together()

    def masked(remarks: Iterable[Remark]) -> list[Remark]:
        return [replace(each, message=checker.mask(each.message)) for each in dict.fromkeys(remarks)]

    stems, files = UniqueNames(longest=1000, fold=str.casefold), []  # Some file systems ignore letter case.
    for draft in conversion.drafts:
        if document := checker.documents.get(draft):
            path = f"{stems.take(file_stem(_FOLDERS[draft.kind] + draft.name))}.yaml"
            text, excerpt = checker.texts[draft].text, checker.mask(draft.excerpt)
            files.append(Written(path, text, document, draft.place, excerpt, masked(draft.remarks)))
    report = Report(
        definitions=[(each.document.kind, each.document.name, each.remarks) for each in files],
        other_remarks=masked(conversion.remarks),
        requirements=conversion.requirements,
        secrets=conversion.secrets.places,
    )
    return Imported(files, report)


class _Checker:
    def __init__(self, conversion: Conversion) -> None:
        self.mask = conversion.secrets.masker()
        self.texts: dict[Draft, yaml_text.YamlText] = {}
        self.documents: dict[Draft, Document] = {}
        self._conversion = conversion
        self._calendars: dict[str, Calendar] = {}
        self._unfinished_calendars: set[str] = set()

    def write(self, draft: Draft) -> None:
        """Writes the draft, and takes out what the language refuses until it accepts the rest."""
        while faults := self._write_once(draft):
            if not self._take_out(draft, faults):
                return

    def check_together(self) -> None:
        """Finds what no single file shows, such as a cycle. Taking that out can break another reference."""
        while faults := language.faults_among(list(self.documents.values()), lambda _: None, self._calendars, (), list):
            drafts = {id(document): draft for draft, document in self.documents.items()}
            faults_by_draft = defaultdict(list)
            for document, fault in faults:
                faults_by_draft[drafts[id(document)]].append(fault)
            for draft, its_faults in faults_by_draft.items():
                if self._take_out(draft, its_faults):
                    self.write(draft)

    def _write_once(self, draft: Draft) -> list[Fault]:
        self.texts[draft] = self._as_yaml(draft)
        try:
            (document,) = language.read(self.texts[draft].text)
        except Faults as error:
            return error.faults
        self.documents[draft], definition = document, document.definition
        if isinstance(definition, Calendar):
            self._calendars[draft.name] = definition
            if draft.has_todo:
                self._unfinished_calendars.add(draft.name)
        if isinstance(definition, Workflow) and not draft.has_todo:
            for name in {name for _, name in definition.calendar_references()} & self._unfinished_calendars:
                draft.todo(draft.place, f"It uses the calendar {name}, which has a TODO.")
                return self._write_once(draft)
        return list(calendar_faults(document, self._calendars, all_are_known=True))

    def _as_yaml(self, draft: Draft) -> yaml_text.YamlText:
        document = {draft.kind: draft.name, **dict.fromkeys(_FIRST_KEYS), **draft.body}
        document["description"] = self.mask(document["description"] or "") or None
        if draft.kind == "workflow" and draft.has_todo:
            document["enabled"] = False
        comments = [replace(each, text=self.mask(each.text)) for each in draft.comments]
        return yaml_text.write(document, comments, draft.body)

    def _take_out(self, draft: Draft, faults: list[Fault]) -> bool:
        """Turns the part with the first fault into a comment. Returns False if the whole draft has to go."""
        paths, fault = self.texts[draft].paths, faults[0]
        path = paths[fault.line - 1] if fault.line and fault.line <= len(paths) else ()
        key = str(path[0]) if path else ""
        placeholder = [{"fail": _UNFINISHED}]
        if draft.kind == "workflow" and not draft.body.get("steps"):
            draft.todo(draft.place, "It has no steps.")
            draft.body["steps"] = placeholder
            return True
        if draft.kind != "workflow" or key not in draft.body or draft.body[key] == placeholder:
            self._conversion.unread(draft.place, f"The {draft.kind} {draft.name} is left out: {fault.message}")
            self._conversion.remarks += draft.remarks
            self.documents.pop(draft, None)
            return False
        part: object
        if isinstance(draft.body[key], list) and key != "steps" and len(path) > 1:
            part = [draft.body[key].pop(int(path[1]))]
        elif key == "jobs" and len(path) > 1:
            # A job that fails keeps the steps valid, and the waits of other workflows too.
            name, stand_in = path[1], {"run": f"echo '{_UNFINISHED}' >&2; exit 1"}
            part = draft.body.pop(key) if draft.body[key][name] == stand_in else {name: draft.body[key][name]}
            draft.body.get(key, {})[name] = stand_in
        else:
            part = draft.body.pop(key)
            draft.body.setdefault("steps", placeholder)
        draft.todo(draft.place, f"A part is left out, because it would be refused: {fault.message}", draft.body, key)
        draft.comment(yaml_text.write({key: part}).text, draft.body, key)
        return True
