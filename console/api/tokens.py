"""API tokens. Users look after their own, and admins after everybody's."""

from types import SimpleNamespace

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from console.accounts import queries, tokens, users
from console.accounts.access import CommandRequest, principal_of, signed_in
from console.models import Token
from console.schemas import Page, TokenRecord
from orchestration.queries import paging

from .formats import Done
from .inputs import Body, Moment, Paging

router = Router(tags=["Tokens"])


class NewToken(Body):
    user: str = Field("", description="The default is your own user. Only an admin can name another.")
    name: str = Field("", description="What it is for.")
    expires_at: Moment | None = Field(None, description="The default is as late as is allowed, which may be never.")


class MadeToken(TokenRecord):
    token: str = Field(description="It cannot be shown again.")


class TokenQuery(Paging):
    user: str = ""


@router.get("/tokens", response=Page[TokenRecord])
def list_tokens(request: HttpRequest, query: Query[TokenQuery]) -> paging.Page[Token]:
    """Your own tokens or, for an admin, everybody's. Oldest first."""
    who = principal_of(request)
    found = queries.list_tokens(who, users.find_for(who, query.user) if query.user else None)
    return paging.page_by_position(found, query.page_request())


@router.post("/tokens", response=MadeToken)
def make_token(request: HttpRequest, body: NewToken) -> SimpleNamespace:
    """A token that is made with an expiring token expires no later than that one."""
    who = principal_of(request)
    latest = None if isinstance(request, CommandRequest) else signed_in(request).token_expires_at
    secret = tokens.create(users.find_for(who, body.user or who.name), body.name, who, body.expires_at, latest)
    made = tokens.stored(secret)
    return SimpleNamespace(**vars(made), user=made.user, token=secret)


@router.post("/tokens/{int:token_id}/revoke", response=Done)
def revoke_token(request: HttpRequest, token_id: int) -> Done:
    tokens.revoke(token_id, principal_of(request))
    return Done()
