"""Puts sign-ins into the audit record. Django sends these signals however a user signs in."""

from typing import Any

from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.http import HttpRequest

from console.models import User
from orchestration.db.transactions import transactional
from orchestration.operations import audit
from orchestration.principal import Principal, Role, Way

from .throttle import address_of


def connect() -> None:
    user_logged_in.connect(_signed_in)
    user_logged_out.connect(_signed_out)
    user_login_failed.connect(_failed)


def _signed_in(request: HttpRequest, user: User, **_: Any) -> None:
    _record(request, user.username, "sign_in", user)


def _signed_out(request: HttpRequest, user: User | None, **_: Any) -> None:
    if user:
        _record(request, user.username, "sign_out", user)


def _failed(request: HttpRequest | None, credentials: dict[str, str], **_: Any) -> None:
    """An unknown name is not recorded, because people sometimes type their password into the name field."""
    if request and (user := User.objects.filter(username__iexact=credentials.get("username", "")).first()):
        _record(request, "", "sign_in_failed", user)


@transactional
def _record(request: HttpRequest, actor: str, action: str, user: User) -> None:
    principal = Principal(actor, Role.MEMBER, way=Way.CONSOLE)
    audit.record(principal, action, "user", user.username, changes={"address": (None, address_of(request) or None)})
