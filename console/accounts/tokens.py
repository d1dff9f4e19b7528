"""API tokens. They are long and random, so a fast hash keeps them safe."""

import hashlib
import secrets
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from console.models import ROLE_PREFIX, Token, User
from orchestration.principal import Principal, Role
from orchestration.refusals import Invalid, WrongState

from . import queries, store, users

MAX_NAME = 100
USE_NOTED_EVERY = timedelta(hours=1)
# The provider does not tell us when somebody leaves, or leaves a group. So their tokens must end by themselves.
LONGEST_WITH_SSO = timedelta(days=30)
CLOCKS_MAY_DIFFER_BY = timedelta(minutes=5)


@transaction.atomic
def create(
    user: User, name: str, principal: Principal, expires_at: datetime | None = None, latest: datetime | None = None
) -> str:
    """Returns the token, which cannot be shown again. `latest` is the expiry of the token that asks for it."""
    users.require_self_or_admin(principal, user)
    if not user.is_active:
        raise WrongState(f"{user.username} is deactivated.")
    if len(name) > MAX_NAME or not name.isprintable():
        raise Invalid(f"A token's name is one line of at most {MAX_NAME} characters.")
    expires_at = _checked_expiry(user, expires_at, latest)
    secret = f"orchmon_{secrets.token_hex(24)}"
    token = Token.objects.create(
        user=user, name=name.strip() or "unnamed", digest=_digest(secret), ending=secret[-4:], expires_at=expires_at
    )
    users.record(
        principal,
        "make_token",
        user,
        {"token": (None, f"{token.id} ({token.name})"), "expires_at": (None, token.expires_at)},
    )
    return secret


def _checked_expiry(user: User, wanted: datetime | None, latest: datetime | None) -> datetime | None:
    now = timezone.now()
    limits = {"the token that makes it": latest} if latest else {}
    if user.issuer:
        limits[f"{LONGEST_WITH_SSO.days} days, for a user of single sign-on"] = now + LONGEST_WITH_SSO
    if wanted is None:
        return min(limits.values(), default=None)
    if wanted <= now:
        raise Invalid("The token's expiry has passed already.")
    for what, limit in limits.items():
        if wanted > limit + CLOCKS_MAY_DIFFER_BY:
            raise Invalid(f"A token cannot last longer than {what}.")
    return min([wanted, *limits.values()])


def stored(secret: str) -> Token:
    return Token.objects.select_related("user").get(digest=_digest(secret))


@transaction.atomic
def revoke(token_id: int, principal: Principal) -> None:
    token = queries.get_token(principal, token_id)
    users.record(principal, "revoke_token", token.user, {"token": (f"{token.id} ({token.name})", None)})
    token.delete()


def user_of(secret: str) -> User | None:
    """Returns a valid token's user, with only the id, name, role and groups, and notes that the token was used."""
    token = store.find_token(_digest(secret))
    if token is None or (token.expires_at and token.expires_at <= timezone.now()):
        return None
    if token.used_at is None or token.used_at <= timezone.now() - USE_NOTED_EVERY:
        with transaction.atomic():  # On SQLite, only a transaction gets its turn among busy workers.
            Token.objects.filter(id=token.id).update(used_at=timezone.now())
    user = User.from_db("default", ["id", "username"], [token.user_id, token.username])
    roles = {group for group in token.groups if group.startswith(ROLE_PREFIX)}
    user.role = min(roles).removeprefix(ROLE_PREFIX) if roles else Role.MEMBER
    user.group_names, user.may_have_teams = token.groups - roles, token.there_are_teams
    user.token_used, user.token_expires_at = f"{token.id} ({token.name})", token.expires_at
    return user


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
