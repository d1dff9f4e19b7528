from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router, Schema
from pydantic import BaseModel, Field

from console.accounts.access import principal_of
from console.dry_run import calendars_among, dry_run_result
from console.schemas import AppliedRecord, DryRunResult
from orchestration import language
from orchestration.language.documents import Kind
from orchestration.operations import definitions
from orchestration.operations.deploying import deploy
from orchestration.principal import Role
from orchestration.queries.definitions import newest_version
from orchestration.refusals import Invalid, TooLarge

from .access import ADMIN
from .formats import TEXT, TEXT_REPLY, text_body
from .inputs import any_of

router = Router(tags=["Definitions"])


class ApplyQuery(BaseModel):
    dry_run: bool = False
    base_version: int | None = None
    prune: list[str] = any_of("Removes the workflows and rules that have this name or fit this glob, unless given.")
    file: str = Field("", max_length=4096, description="Names the file, to be told what it held before.")


class Named(Schema):
    kind: str
    name: str


class Applied(Schema):
    applied: list[DryRunResult] | list[AppliedRecord] = Field(union_mode="left_to_right")
    removed: list[Named]
    left_behind: list[Named] = Field(description="The file held them before. They are still in force.")


@router.post("/definitions", auth=ADMIN, response=Applied, openapi_extra=text_body("application/yaml", "text/plain"))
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
