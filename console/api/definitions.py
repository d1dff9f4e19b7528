from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import Router, Schema
from pydantic import Field

from console.accounts.access import principal_of
from console.dry_run import dry_run_result
from console.schemas import AppliedRecord, DryRunResult
from orchestration import language
from orchestration.language.documents import Kind
from orchestration.operations import definitions
from orchestration.principal import Role
from orchestration.queries.definitions import newest_version
from orchestration.refusals import Invalid, TooLarge

from .access import ADMIN
from .formats import TEXT, TEXT_REPLY, text_body

router = Router(tags=["Definitions"])


class Applied(Schema):
    applied: list[DryRunResult] | list[AppliedRecord] = Field(union_mode="left_to_right")


@router.post("/definitions", auth=ADMIN, response=Applied, openapi_extra=text_body("application/yaml", "text/plain"))
def apply_definitions(request: HttpRequest, dry_run: bool = False, base_version: int | None = None) -> Applied:
    """Stores all the documents of a YAML or JSON file, or none. A dry run gives their changes and next starts.

    With `base_version`, the one document is stored only if that version is still in force; 0 means that none is.
    """
    if len(request.body) > language.MAX_BYTES:
        raise TooLarge(f"A file of definitions has at most {language.MAX_BYTES // 2**20} MB. Split it into several.")
    documents = language.read(request.body)
    base_versions: dict[definitions.Key, int] = {}
    if base_version is not None:
        if len(documents) > 1:
            raise Invalid(f"base_version is for a file with one document, and this one has {len(documents)}.")
        base_versions[documents[0].kind, documents[0].name] = base_version
    applied = definitions.apply(documents, principal_of(request), dry_run, base_versions)
    if dry_run:
        return Applied(applied=[dry_run_result(each) for each in applied])
    stored = [
        AppliedRecord(kind=each.document.kind, name=each.document.name, version=each.version, notes=each.notes)
        for each in applied
    ]
    return Applied(applied=stored)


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
