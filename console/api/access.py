"""Tokens and roles. A call is checked before its body is read."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from console.accounts import tokens
from console.accounts.access import CommandRequest, admit
from console.models import User
from orchestration.principal import Right, Role


class Token(HttpBearer):
    def __init__(self, least: Role | Right) -> None:
        super().__init__()
        self.least = least

    def __call__(self, request: HttpRequest) -> object:
        if isinstance(request, CommandRequest):
            admit(request.principal, self.least)
            return request.principal
        return super().__call__(request)

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if user := tokens.user_of(token.strip()):
            admit(user.principal, self.least)
            request.user = user
        return user


# Every user may ask, and the queries leave out what they may not view.
VIEWER, OPERATOR, AUTHOR, ADMIN = Token(Role.MEMBER), Token(Right.OPERATE), Token(Right.AUTHOR), Token(Role.ADMIN)
