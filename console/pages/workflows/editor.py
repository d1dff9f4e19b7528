"""The editor for definitions."""

from urllib.parse import quote

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of, requires
from console.dry_run import calendars_among, coming_starts
from orchestration import language
from orchestration.models import Version
from orchestration.operations import definitions
from orchestration.principal import Principal, Right, Role
from orchestration.queries.definitions import newest_version
from orchestration.refusals import Refusal

from .. import params
from ..forms import plain_newlines
from ..replies import go_to
from .differences import differences
from .schedules import describe_start

FIRST_WORKFLOW = """\
workflow: examples/hello
variables: {name: world}
jobs:
  greet: echo "Hello, $name"
steps:
  - greet
"""
FIRST_CALENDAR = """\
calendar: office
timezone: Europe/Berlin
day_starts: "00:00"
weekdays: mon-fri
holidays: [DE-HE]
closed: [12-24, 12-31]
"""
FIRST_TEAM = """\
team: payments
workflows: [pay/*]
viewers: [audit]
operators: [night-shift]
# Authors can run code, so their team needs an account and workstations of its own.
# authors: [ci-payments]
# run_as: payrun
# workstations: [pay-linux]
"""
FIRST_DRAFTS = {"workflow": FIRST_WORKFLOW, "calendar": FIRST_CALENDAR, "team": FIRST_TEAM}
HOMES = {
    "workflow": "/workflows/",
    "restart_rule": "/errors/rules/",
    "notifications": "/notifications/",
    "resource": "/resources/",
    "calendar": "/calendars/",
    "team": "/teams/",
}


def _stored(request: HttpRequest) -> Version:
    kind = params.choice(request, "kind", HOMES) or "workflow"
    version = newest_version(principal_of(request), params.text(request, "name"), kind)
    definitions.require_author_of(version, principal_of(request))
    return version


def _first_draft(kind: str, who: Principal) -> str:
    """An author's draft has a name and a workstation that their team allows."""
    teams = [] if who.has_role(Role.ADMIN) else who.teams_with(Right.AUTHOR)
    if kind != "workflow" or not teams:
        return FIRST_DRAFTS[kind]
    name, workstation = teams[0].workflows[0].replace("*", "hello"), teams[0].workstations[0]
    return FIRST_WORKFLOW.replace("examples/hello", f"{name}\nworkstation: {workstation}")


@requires(Right.AUTHOR)
def edit(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        version = _stored(request) if "name" in request.GET else None
        kind = params.choice(request, "kind", FIRST_DRAFTS) or "workflow"
        context = {
            "kind": kind,
            "version": version,
            "source": version.source if version else _first_draft(kind, principal_of(request)),
            "base_version": version.number if version and definitions.is_in_force(version) else 0,
        }
        return render(request, "workflows/editor.html", context)
    saving = "check" not in request.POST
    try:
        documents = language.read(plain_newlines(request.POST.get("source", "")))
        bases = _base_versions(request, documents)
        renames = _renames(request, documents, bases)
        who = principal_of(request)
        applied = definitions.apply(documents, who, not saving, bases, renames=renames, from_console=True)
    except definitions.EditConflict as conflict:
        return render(request, "workflows/verdict.html", _describe_conflict(request, conflict) | {"saving": saving})
    except language.Faults as faults:
        return render(request, "workflows/verdict.html", {"faults": faults.faults, "saving": saving})
    except Refusal as refusal:
        refused = {"refusal": refusal, "saving": saving, "can_copy": bool(renames)}
        return render(request, "workflows/verdict.html", refused)
    if not saving:
        calendars = calendars_among(applied)
        changes = [
            (
                each,
                differences(each.before, each.document.source) if each.before else [],
                list(map(describe_start, coming_starts(each.document.definition, calendars))),
            )
            for each in applied
        ]
        return render(request, "workflows/verdict.html", {"changes": changes})
    first = applied[0]
    renamed = f"Renamed {first.renamed_from}. " if first.renamed_from else ""
    messages.success(request, f"{renamed}Saved {first.document.name} as version {first.version}.")
    for note in dict.fromkeys(note for each in applied for note in each.notes):
        messages.warning(request, note)
    kind, name = first.document.kind, first.document.name
    return go_to(f"{HOMES[kind]}{quote(name)}/" if kind in ("workflow", "calendar") else HOMES[kind])


def _base_versions(request: HttpRequest, documents: list[language.Document]) -> dict[definitions.Key, int]:
    """The editor replaces only the version that it was opened with. Any other document in its text must be new."""
    # "Save over it" names the version whose changes the user has just been shown.
    number = params.id_in(request.POST.get("save_over") or request.POST.get("base_version", "")) or 0
    return {(each.kind, each.name): 0 for each in documents} | {_opened(request): number}


def _opened(request: HttpRequest) -> definitions.Key:
    return request.POST.get("base_kind", ""), request.POST.get("base_name", "")


def _renames(
    request: HttpRequest, documents: list[language.Document], bases: dict[definitions.Key, int]
) -> dict[definitions.Key, str]:
    """If the text no longer has the name that it was opened with, its first document of that kind is the new name."""
    kind, name = opened = _opened(request)
    names = [each.name for each in documents if each.kind == kind]
    can_be_renamed = any(hasattr(each.definition, "renamed_from") for each in documents if each.kind == kind)
    is_renamed = can_be_renamed and bases[opened] and names and name not in names
    return {(kind, names[0]): name} if is_renamed and "copy" not in request.POST else {}


def _describe_conflict(request: HttpRequest, conflict: definitions.EditConflict) -> dict[str, object]:
    current, is_the_opened_one = conflict.current, conflict.key == _opened(request)
    return {
        "conflict": conflict,
        "can_save_over": is_the_opened_one,
        "differences": differences(conflict.base_source, current.source) if current and is_the_opened_one else [],
    }
