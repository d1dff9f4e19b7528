"""Notes on orders and on causes."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Query, Router, Schema
from pydantic import Field

from console.accounts.access import principal_of
from console.schemas import OptionalText, Page, read_from
from orchestration.models import Note
from orchestration.operations import notes
from orchestration.queries import paging
from orchestration.queries.notes import notes_of_cause, notes_of_orders
from orchestration.queries.orders import get_order

from .access import OPERATOR
from .inputs import Body, Paging

router = Router(tags=["Notes"])


class NewNote(Body):
    text: str


class NoteRecord(Schema):
    id: int
    order: int | None = read_from("order_id")
    signature: OptionalText = Field(description="That of the cause, if the note is on a cause.")
    text: str
    author: str
    at: datetime
    from_acknowledgement: bool = Field(description="It is the comment that a notification was acknowledged with.")


def _enough_for(query: Paging) -> int:
    return min((query.cursor or 0) + query.limit + 1, 10**9)


@router.post("/orders/{int:order_id}/notes", auth=OPERATOR, response=NoteRecord)
def add_order_note(request: HttpRequest, order_id: int, body: NewNote) -> Note:
    return notes.add_to_order(order_id, principal_of(request), body.text)


@router.get("/orders/{int:order_id}/notes", response=Page[NoteRecord])
def list_order_notes(request: HttpRequest, order_id: int, query: Query[Paging]) -> paging.Page[Note]:
    """The notes on the order and on the causes that it fails for, newest first."""
    who = principal_of(request)
    found = notes_of_orders(who, [get_order(who, order_id).id], _enough_for(query))
    return paging.page_by_position(found, query.page_request())


@router.post("/errors/groups/{signature}/notes", auth=OPERATOR, response=NoteRecord)
def add_cause_note(request: HttpRequest, signature: str, body: NewNote) -> Note:
    """It also shows with each order that fails for this cause."""
    return notes.add_to_cause(signature, principal_of(request), body.text)


@router.get("/errors/groups/{signature}/notes", response=Page[NoteRecord])
def list_cause_notes(request: HttpRequest, signature: str, query: Query[Paging]) -> paging.Page[Note]:
    """Newest first."""
    found = notes_of_cause(principal_of(request), signature, _enough_for(query))
    return paging.page_by_position(found, query.page_request())
