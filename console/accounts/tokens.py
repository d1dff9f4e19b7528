"""API tokens. They are long and random, so a fast hash keeps them safe."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any, cast

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from console.models import Token, User
from orchestration.principal import Principal
from orchestration.refusals import Invalid, WrongState

from . import queries, users

MAX_NAME = 100
USE_NOTED_EVERY = timedelta(hours=1)


@transaction.atomic
def create(user: User, name: str, principal: Principal) -> str:
    """Returns the token, which cannot be shown again."""
    users.require_self_or_admin(principal, user)
    if not user.is_active:
        raise WrongState(f"{user.username} is deactivated.")
    if len(name) > MAX_NAME or not name.isprintable():
        raise Invalid(f"A token's name is one line of at most {MAX_NAME} characters.")
    secret = f"orchmon_{secrets.token_hex(24)}"
    token = Token.objects.create(user=user, name=name.strip() or "unnamed", digest=_digest(secret), ending=secret[-4:])
    users.record(principal, user, f"Token {token.id} ({token.name}) made.")
    return secret


@transaction.atomic
def revoke(token_id: int, principal: Principal) -> None:
    token = queries.get_token(principal, token_id)
    users.record(principal, token.user, f"Token {token.id} ({token.name}) revoked.")
    token.delete()


def user_of(secret: str) -> User | None:
    """Returns the token's user if the token is valid, and notes that it was used."""
    users_with_it: Any = User.objects.filter(tokens__digest=_digest(secret), is_active=True)
    user: Any = next(iter(users_with_it.annotate(token_used_at=F("tokens__used_at"))), None)
    if user and (user.token_used_at is None or user.token_used_at <= timezone.now() - USE_NOTED_EVERY):
        with transaction.atomic():  # On SQLite, only a transaction gets its turn among busy workers.
            Token.objects.filter(digest=_digest(secret)).update(used_at=timezone.now())
    return cast(User | None, user)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
