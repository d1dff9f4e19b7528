"""API tokens. They are long and random, so a fast hash keeps them safe."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from console.models import Token, User
from orchestration.db import sql, time
from orchestration.principal import Principal
from orchestration.refusals import Invalid, NotFound, WrongState

from . import users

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


def find(token_id: int, owner: User | None = None) -> Token:
    if token := (owner.tokens if owner else Token.objects).filter(id=token_id).select_related("user").first():
        return token
    raise NotFound(f"There is no token {token_id}.")


@transaction.atomic
def revoke(token_id: int, principal: Principal, owner: User | None = None) -> None:
    token = find(token_id, owner)
    users.require_self_or_admin(principal, token.user)
    users.record(principal, token.user, f"Token {token.id} ({token.name}) revoked.")
    token.delete()


def user_of(secret: str) -> User | None:
    """Its user, with no more than id, name and role. Plain SQL, since every API call asks."""
    found = sql.query(
        "SELECT t.id, t.used_at > %s, u.id, u.username, u.role FROM console_token t"
        " JOIN console_user u ON u.id = t.user_id WHERE t.digest = %s AND u.is_active",
        time.stamp((timezone.now() - USE_NOTED_EVERY).timestamp()),
        _digest(secret),
    )
    if not found:
        return None
    token_id, noted, *user = found[0]
    if not noted:
        with transaction.atomic():  # on SQLite, only a transaction gets its turn among busy workers
            Token.objects.filter(id=token_id).update(used_at=timezone.now())
    return User.from_db("default", ["id", "username", "role"], user)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
