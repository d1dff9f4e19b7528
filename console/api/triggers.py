from typing import Literal

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router, Schema
from pydantic import Field

from console.accounts.access import principal_of
from console.problems import problem
from console.schemas import OptionalText, Page
from orchestration.operations import webhooks
from orchestration.queries import paging, triggers

from .formats import text_body
from .inputs import NAME_OR_GLOB, Paging, any_of

router = Router(tags=["Triggers"])


class TriggerRecord(Schema):
    id: int
    workflow: str
    kind: Literal["file", "workflow", "webhook"]
    source: str = Field(description="The glob, the followed workflow, or the webhook's name.")
    workstation: OptionalText
    problem: OptionalText = Field(description="What keeps it from working, or why its last request was refused.")


class TriggerQuery(Paging):
    workflow: list[str] = any_of(NAME_OR_GLOB)


class TriggeredOrder(Schema):
    id: int


@router.get("/triggers", response=Page[TriggerRecord])
def list_triggers(request: HttpRequest, query: Query[TriggerQuery]) -> paging.Page[triggers.ListedTrigger]:
    return triggers.list_triggers(principal_of(request), query.workflow, query.page_request())


@router.post(
    "/hooks/{name}",
    auth=None,
    response=TriggeredOrder,
    openapi_extra=text_body("application/json", "text/plain") | {"security": []},
)
def call_webhook(request: HttpRequest, name: str) -> TriggeredOrder | HttpResponse:
    """Takes the sender's own body, up to 1 MB. In place of a user's token it needs the webhook's secret: either as
    `Authorization: Bearer SECRET`, or as the key of the body's HMAC in `X-Hub-Signature-256: sha256=HEX`.
    """
    scheme, _, token = _header(request, "Authorization").partition(b" ")
    bearer = token.strip() if scheme.lower() == b"bearer" else b""
    try:
        return TriggeredOrder(id=webhooks.receive(name, request.body, bearer, _header(request, "X-Hub-Signature-256")))
    except webhooks.NotProven as refusal:
        response = problem(request, 401, str(refusal))
        response["WWW-Authenticate"] = "Bearer"
        return response


def _header(request: HttpRequest, name: str) -> bytes:
    """WSGI gives a header's bytes as Latin-1 text."""
    return request.headers.get(name, "").encode("latin-1", errors="replace").strip()
