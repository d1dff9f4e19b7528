from typing import Any, Literal

from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Query, Router, Schema
from pydantic import BaseModel, Field

from console.accounts.access import principal_of
from console.definition_files import DefinitionFiles, FaultsInFiles, File
from console.dry_run import calendars_among, differences, dry_run_result
from console.schemas import AppliedRecord, DryRunResult, StartTime
from orchestration import language
from orchestration.engine.variables import check_text
from orchestration.language.documents import Kind
from orchestration.operations import definitions
from orchestration.operations.deploying import deploy, overrides
from orchestration.principal import Role
from orchestration.queries.definitions import newest_version
from orchestration.refusals import Invalid, TooLarge

from .access import AUTHOR
from .formats import TEXT, TEXT_REPLY, text_body
from .inputs import Body, any_of

router = Router(tags=["Definitions"])
LONGEST_PATH = 4096


class ApplyQuery(BaseModel):
    dry_run: bool = False
    base_version: int | None = None
    prune: list[str] = any_of("Removes the workflows and rules that have this name or fit this glob, unless given.")
    file: str = Field("", max_length=LONGEST_PATH, description="Names the file, to be told what it held before.")


class Named(Schema):
    kind: str
    name: str


class Applied(Schema):
    applied: list[DryRunResult] | list[AppliedRecord] = Field(union_mode="left_to_right")
    removed: list[Named]
    left_behind: list[Named] = Field(description="The file held them before. They are still in force.")


class SentFile(Body):
    name: str = Field(max_length=LONGEST_PATH, description="Its faults are reported under this name.")
    path: str = Field("", max_length=LONGEST_PATH, description="Its full name, to be told what it held before.")
    text: str


class SentFiles(Body):
    files: list[SentFile] = Field(min_length=1)
    folders: list[str] = Field(default_factory=list, description="The full names of folders that were read whole.")
    prune: list[str] = Field(default_factory=list, description="Removes what fits these globs, unless it is given.")
    dry_run: bool = False


class AppliedFromFile(AppliedRecord):
    verdict: Literal["new", "changed", "unchanged"]
    difference: list[str] = Field(description="Only a dry run gives it.")
    next_starts: list[StartTime] = Field(description="Only a dry run gives them.")


class LeftBehind(Named):
    file: str


class Deployment(Schema):
    applied: list[AppliedFromFile]
    removed: list[Named]
    left_behind: list[LeftBehind] = Field(description="The files held them before. They are still in force.")
    differences: list[str] = Field(description="How the stored definitions differed from the files, in words.")
    overrides: list[str] = Field(description="What people have set for these definitions that no file shows.")


@router.post("/definitions", auth=AUTHOR, response=Applied, openapi_extra=text_body("application/yaml", "text/plain"))
def apply_definitions(request: HttpRequest, query: Query[ApplyQuery]) -> Applied:
    """Stores all the documents of a YAML or JSON file, or none. A dry run gives their changes and next starts.

    With `base_version`, the one document is stored only if that version is still in force; 0 means that none is.
    """
    if len(request.body) > language.MAX_BYTES:
        raise TooLarge(f"A file of definitions has at most {language.MAX_BYTES // 2**20} MB. Split it into several.")
    documents = language.read(request.body)
    base_versions: dict[definitions.Key, int] = {}
    if query.base_version is not None:
        if len(documents) > 1:
            raise Invalid(f"base_version is for a file with one document, and this one has {len(documents)}.")
        base_versions[documents[0].kind, documents[0].name] = query.base_version
    deployed = deploy(
        documents,
        principal_of(request),
        prune=query.prune,
        files={(each.kind, each.name): query.file for each in documents if query.file},
        dry_run=query.dry_run,
        base_versions=base_versions,
    )
    calendars = calendars_among(deployed.applied)
    return Applied(
        applied=[dry_run_result(each, calendars) if query.dry_run else _record(each) for each in deployed.applied],
        removed=[Named(kind=kind, name=name) for kind, name in deployed.removed],
        left_behind=[Named(kind=each.kind, name=each.name) for each in deployed.left_behind],
    )


@router.post("/definitions/files", auth=AUTHOR, response=Deployment)
def apply_files(request: HttpRequest, body: SentFiles) -> Deployment | HttpResponse:
    """Stores the documents of several files, all or none, as `orchmon apply` does. A fault names its `file`."""
    who = principal_of(request)
    for text in (*body.folders, *body.prune, *(file.path for file in body.files)):
        check_text("A path or glob", text, LONGEST_PATH)
    try:
        files = DefinitionFiles(File(each.name, each.path, each.text) for each in body.files)
        with files.tracing_faults():
            paths = files.path_of_each()
            deployed = deploy(
                files.documents, who, prune=body.prune, files=paths, folders=body.folders, dry_run=body.dry_run
            )
    except FaultsInFiles as faults:
        return JsonResponse({"errors": faults.errors}, status=422)
    calendars = calendars_among(deployed.applied)
    return Deployment(
        applied=[_applied_from_file(each, calendars, body.dry_run) for each in deployed.applied],
        removed=[Named(kind=kind, name=name) for kind, name in deployed.removed],
        left_behind=[LeftBehind.from_orm(each) for each in deployed.left_behind],
        differences=differences(deployed),
        overrides=overrides(files.documents),
    )


def _applied_from_file(applied: definitions.Applied, calendars: language.Calendars, dry_run: bool) -> AppliedFromFile:
    verdict = "unchanged" if not applied.changed else "changed" if applied.before else "new"
    record = dry_run_result(applied, calendars) if dry_run else _record(applied)
    return AppliedFromFile.model_validate({"verdict": verdict, "difference": [], "next_starts": []} | dict(record))


def _record(applied: definitions.Applied) -> AppliedRecord:
    return AppliedRecord(
        kind=applied.document.kind,
        name=applied.document.name,
        version=applied.version,
        renamed_from=applied.renamed_from or None,
        notes=applied.notes,
    )


@router.get("/definitions/export", openapi_extra=TEXT_REPLY)
def export_definition(request: HttpRequest, name: str, kind: Kind | None = None) -> HttpResponse:
    """The newest version as it was written. The notification settings are for admins, since they may hold passwords."""
    version = newest_version(principal_of(request), name, kind)
    if version.kind == "notifications":
        principal_of(request).require(Role.ADMIN)
    return HttpResponse(version.source, content_type=TEXT, headers={"Definition-Version": version.number})


@router.get("/definitions/schema", response=dict[str, Any])
def get_schema(request: HttpRequest) -> dict[str, Any]:
    """The JSON Schema of definitions, for editors."""
    return language.json_schema()
