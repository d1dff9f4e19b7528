"""API tokens. They are long and random, so a fast hash keeps them safe."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from console.models import ROLE_PREFIX, Token, User
from orchestration.principal import Principal, Role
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
    """Returns a valid token's user, with only the id, name and role, and notes that the token was used.

    Every API call asks this, so it reads plain values in one query.
    """
    token = Token.objects.filter(digest=_digest(secret))
    rows = list(token.values_list("used_at", "user_id", "user__username", "user__is_active", "user__groups__name"))
    if not rows:
        return None
    used_at, user_id, name, is_active, _ = rows[0]
    if not is_active:
        return None
    if used_at is None or used_at <= timezone.now() - USE_NOTED_EVERY:
        with transaction.atomic():  # On SQLite, only a transaction gets its turn among busy workers.
            token.update(used_at=timezone.now())
    user = User.from_db("default", ["id", "username"], [user_id, name])
    roles = (group.removeprefix(ROLE_PREFIX) for *_, group in rows if group and group.startswith(ROLE_PREFIX))
    user.role = next(roles, Role.VIEWER)
    return user


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
