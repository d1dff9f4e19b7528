"""The editor for definitions, and removing one."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of, requires
from orchestration import language
from orchestration.models import Version
from orchestration.operations import definitions
from orchestration.principal import Role
from orchestration.queries.definitions import newest

from .. import params
from ..forms import plain_newlines
from ..replies import go_to
from .differences import differences

FIRST_DRAFT = """\
workflow: examples/hello
variables: {name: world}
jobs:
  greet: echo "Hello, $name"
steps:
  - greet
"""
HOMES = {"workflow": "/workflows/", "restart_rule": "/errors/rules/", "notifications": "/notifications/"}


def _stored(request: HttpRequest) -> Version:
    return newest(params.text(request, "name"), params.choice(request, "kind", HOMES) or "workflow")


@requires(Role.ADMIN)
def edit(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        version = _stored(request) if "name" in request.GET else None
        context = {"version": version, "source": version.source if version else FIRST_DRAFT}
        return render(request, "workflows/editor.html", context)
    saving = "check" not in request.POST
    try:
        documents = language.read(plain_newlines(request.POST.get("source", "")))
        _refuse_to_overwrite(documents, params.id_in(request.POST.get("base", "")))
        applied = definitions.apply(documents, principal_of(request), dry_run=not saving)
    except language.Faults as faults:
        return render(request, "workflows/verdict.html", {"faults": faults.faults, "saving": saving})
    if not saving:
        changes = [(each, differences(each.before, each.document.source) if each.before else []) for each in applied]
        return render(request, "workflows/verdict.html", {"changes": changes})
    first = applied[0]
    messages.success(request, f"Saved {first.document.name} as version {first.version}.")
    kind, name = first.document.kind, first.document.name
    return go_to(params.workflow_link(name) if kind == "workflow" else HOMES[kind])


def _refuse_to_overwrite(documents: list[language.Document], base: int | None) -> None:
    """The editor replaces only the version that it was opened with, and so nobody's unseen work."""
    names = {(each.kind, each.name): each for each in documents}
    stored = Version.objects.filter(name__in=[name for _, name in names]).defer("source", "data").order_by("number")
    faults = [
        language.Fault(
            names[key].line_of(),
            f"{version.created_by} has stored version {version.number} of {version.name}, which this text does not"
            " start from. Open that version in the editor, and make your change there.",
        )
        for key, version in {(each.kind, each.name): each for each in stored}.items()
        if key in names and version.id != base
    ]
    if faults:
        raise language.Faults(faults)


@requires(Role.ADMIN)
def remove(request: HttpRequest) -> HttpResponse:
    version = _stored(request)
    if request.method != "POST":
        return render(request, "workflows/remove.html", {"version": version})
    definitions.remove(version.name, principal_of(request), version.kind)
    messages.success(request, f"Removed {version.name}.")
    return go_to(HOMES[version.kind])
