"""The users who sign in through the provider. Each is known by issuer and subject, and never by name."""

import re
from itertools import count
from typing import TYPE_CHECKING

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db import transaction

from console.models import ROLE_PREFIX, User
from orchestration.principal import Principal, Role
from orchestration.refusals import Forbidden

from . import users

if TYPE_CHECKING:
    from .provider import Identity

# No local name has a colon. So whatever people call themselves at the provider, no list of users means them by it.
NAME_PREFIX = "sso:"
LONGEST_NAME, LONGEST_GROUP = 100, 150
PRINCIPAL = Principal("single sign-on")


@transaction.atomic
def user_for(identity: "Identity") -> User:
    """Returns the user, who is added at the first sign-in, with the groups and the role that hold as of now."""
    users.lock_accounts()
    groups = frozenset(filter(_can_be_a_group, identity.groups))
    roles = [Role(role) for group, role in settings.OIDC.roles if group in identity.groups]
    role = max(roles, key=lambda each: each.right, default=Role.MEMBER)
    user = User.objects.filter(issuer=identity.issuer, subject=identity.subject).first() or _add(identity)
    if not user.is_active:
        raise Forbidden(f"Your user here, {user.username}, is deactivated. An admin can activate it.")
    if (user.role, user.group_names) != (role, groups):
        old_groups, new_groups = (", ".join(sorted(each)) for each in (user.group_names, groups))
        users.record(PRINCIPAL, "change", user, {"role": (user.role, role), "groups": (old_groups, new_groups)})
        user.store_role(role)
        user.store_groups(groups)
    return user


def _add(identity: "Identity") -> User:
    """The name stays as it is from then on, because histories and approvals know a person by it."""
    wanted = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(identity.name))[:LONGEST_NAME].strip("-") or "user"
    candidates = (f"{NAME_PREFIX}{wanted}{f'-{number}' if number > 1 else ''}" for number in count(1))
    name = next(each for each in candidates if not User.objects.filter(username__iexact=each).exists())
    fields = {"issuer": identity.issuer, "subject": identity.subject}
    user = User.objects.create(Role.MEMBER, username=name, password=make_password(None), **fields)
    users.record(PRINCIPAL, "add", user, {name: (None, value) for name, value in fields.items()})
    return user


def _can_be_a_group(name: str) -> bool:
    """A group must not pass for a role, or for one of these users."""
    is_storable = 0 < len(name) <= LONGEST_GROUP and name.isprintable()
    return is_storable and not name.lower().startswith((ROLE_PREFIX, NAME_PREFIX))
