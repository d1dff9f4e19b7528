"""Tokens and roles. A call is checked before its body is read."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from console.accounts import tokens
from console.accounts.access import check_role
from console.models import Role, User


class Token(HttpBearer):
    def __init__(self, least: Role) -> None:
        super().__init__()
        self.least = least

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if user := tokens.user_of(token.strip()):
            check_role(user, self.least)
            request.user = user
        return user


VIEWER, OPERATOR, ADMIN = Token(Role.VIEWER), Token(Role.OPERATOR), Token(Role.ADMIN)
