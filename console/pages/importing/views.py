"""Nothing is kept between the preview and the apply. Each request brings the source again, and converts it."""

import hashlib
import io
import zipfile
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from console.accounts.access import principal_of, requires
from console.dry_run import calendars_among, coming_starts
from orchestration import language
from orchestration.operations import definitions
from orchestration.principal import Principal, Right
from orchestration.refusals import Refusal

from .. import params
from ..replies import go_to
from ..workflows.schedules import describe_start
from .forms import FORMS, SourceForm

if TYPE_CHECKING:
    from importers import Imported, Written

MOST_SHOWN = 50
LONGEST_TEXT_SHOWN = 20_000


@dataclass(frozen=True)
class Trial:
    """What applying an import would do."""

    applied: list[definitions.Applied]
    base_versions: dict[definitions.Key, int]  # A definition that is not in force has 0.

    @property
    def replaced(self) -> list[language.Document]:
        documents = (each.document for each in self.applied if each.changed)
        return [each for each in documents if self.base_versions[each.kind, each.name]]

    @property
    def digest(self) -> str:
        """It changes if the form or a stored definition does, so that only what was shown is applied."""
        shown = [each.document.source for each in self.applied], list(self.base_versions.values())
        return hashlib.sha256(repr(shown).encode()).hexdigest()


@requires(Right.AUTHOR)
def page(request: HttpRequest) -> HttpResponseBase:
    kind = params.choice(request, "kind", FORMS) or "crontab"
    if request.method != "POST":
        return _whole_page(request, kind, FORMS[kind]())
    form = FORMS[kind](request.POST, request.FILES)
    if not form.is_valid():
        is_download = "download" in request.POST
        return (
            _whole_page(request, kind, form)
            if is_download
            else render(request, "importing/result.html", {"form": form})
        )
    imported = _converted(form)
    if "download" in request.POST:
        return _as_zip(imported)
    context: dict[str, Any] = {"report": imported.report}
    try:
        trial = _try_out(imported, principal_of(request))
        if "apply" in request.POST and not (obstacle := _obstacle(request, trial)):
            return _apply(request, imported, trial, form.cleaned_data["folder"])
        context |= {"trial": trial, "obstacle": obstacle if "apply" in request.POST else ""}
    except language.Faults as faults:
        trial, context["obstacle"] = None, " ".join(f"{each.message}." for each in faults.faults[:MOST_SHOWN])
    except Refusal as refusal:
        trial, context["obstacle"] = None, str(refusal)
    shown = sorted(imported.files, key=lambda each: (not each.has_todo, each.document.kind != "workflow"))[:MOST_SHOWN]
    context |= {"pairs": _pairs(shown, trial), "not_shown": len(imported.files) - len(shown)}
    return render(request, "importing/result.html", context)


def _whole_page(request: HttpRequest, kind: str, form: SourceForm) -> HttpResponse:
    tabs = {name: each.title for name, each in FORMS.items()}
    return render(request, "importing/page.html", {"kind": kind, "tabs": tabs, "form": form})


def _converted(form: SourceForm) -> "Imported":
    from importers import Conversion, finish

    conversion = Conversion(form.cleaned_data["folder"])
    form.read(conversion)
    return finish(conversion)


def _try_out(imported: "Imported", who: Principal) -> Trial:
    applied = definitions.apply([each.document for each in imported.files], who, dry_run=True, from_console=True)
    in_force = [each.replaced for each in applied if each.replaced and definitions.is_in_force(each.replaced)]
    as_new = {(each.document.kind, each.document.name): 0 for each in applied}
    return Trial(applied, as_new | {(each.kind, each.name): each.number for each in in_force})


def _obstacle(request: HttpRequest, trial: Trial) -> str:
    if request.POST["apply"] != trial.digest:
        return "Nothing was applied, because the form or a stored definition has changed. Look through it again."
    if trial.replaced and "replace" not in request.POST:
        return "Nothing was applied. Tick the box to replace what is stored, or choose another folder."
    return ""


def _apply(request: HttpRequest, imported: "Imported", trial: Trial, folder: str) -> HttpResponse:
    documents = [each.document for each in imported.files]
    applied = definitions.apply(documents, principal_of(request), base_versions=trial.base_versions, from_console=True)
    messages.success(request, imported.report.summary)
    for note in list(dict.fromkeys(note for each in applied for note in each.notes))[:3]:
        messages.warning(request, note)
    return go_to(f"/workflows/?{urlencode({'folder': folder.strip('/')})}" if folder else "/workflows/")


def _pairs(shown: "list[Written]", trial: Trial | None) -> list[dict[str, Any]]:
    """Returns each definition with its part of the source."""
    calendars = calendars_among(trial.applied) if trial else {}
    applied = {(each.document.kind, each.document.name): each for each in trial.applied} if trial else {}
    pairs = []
    for written in shown:
        document, key = written.document, (written.document.kind, written.document.name)
        pairs.append(
            {
                "written": written,
                "excerpt": _shortened(written.excerpt),
                "text": _shortened(written.text),
                "applied": applied.get(key),
                "stored_version": trial.base_versions[key] if trial else 0,
                "starts": list(map(describe_start, coming_starts(document.definition, calendars))) if trial else [],
            }
        )
    return pairs


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT_SHOWN else f"{text[:LONGEST_TEXT_SHOWN]}\n…"


def _as_zip(imported: "Imported") -> FileResponse:
    from importers.saving import contents_of

    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in contents_of(imported).items():
            archive.writestr(path, text)
    data.seek(0)
    return FileResponse(data, as_attachment=True, filename="imported.zip")
