"""Tokens and roles. A call is checked before its body is read."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from console.accounts import tokens
from console.accounts.access import CommandRequest
from console.models import User
from orchestration.principal import Role


class Token(HttpBearer):
    def __init__(self, least: Role) -> None:
        super().__init__()
        self.least = least

    def __call__(self, request: HttpRequest) -> object:
        if isinstance(request, CommandRequest):
            request.principal.require(self.least)
            return request.principal
        return super().__call__(request)

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if user := tokens.user_of(token.strip()):
            user.principal.require(self.least)
            request.user = user
        return user


VIEWER, OPERATOR, ADMIN = Token(Role.VIEWER), Token(Role.OPERATOR), Token(Role.ADMIN)
