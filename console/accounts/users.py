"""Changes to users. Each goes on record."""

import re
import secrets

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from console.models import User
from orchestration.operations import audit
from orchestration.principal import Principal, Role
from orchestration.refusals import Invalid, NotFound, WrongState, hint

MAX_NAME = 150


def find(name: str) -> User:
    try:
        return User.objects.get_by_natural_key(name)
    except User.DoesNotExist:
        known = User.objects.values_list("username", flat=True)
        raise NotFound(f"There is no user '{name}'.{hint(name, known)}") from None


def require_self_or_admin(principal: Principal, user: User) -> None:
    """Users look after their own password and tokens, and admins after everybody's."""
    if principal.name != user.username:
        principal.require(Role.ADMIN)


def record(principal: Principal, user: User, message: str) -> None:
    audit.record(principal, f"user {user.username}", message)


def create_user(name: str, role: str, password: str | None, principal: Principal) -> User:
    """Without a password, the user can only use tokens."""
    principal.require(Role.ADMIN)
    user = User(username=_checked_name(name), role=_checked_role(role), password=_hashed(password))
    try:
        with transaction.atomic():
            user.save()
            record(principal, user, f"Added, with the role {user.role}.")
    except IntegrityError:
        raise WrongState(f"There is already a user '{name}'.") from None
    return user


def ensure_admin() -> str | None:
    """Makes `admin` if there is no user yet, and returns the password."""
    if User.objects.exists():
        return None
    password = secrets.token_urlsafe(15)
    try:
        create_user("admin", Role.ADMIN, password, Principal("first start"))
    except WrongState:  # another process was quicker
        return None
    return password


def set_password(user: User, password: str, principal: Principal) -> None:
    """This also ends the user's sign-ins."""
    require_self_or_admin(principal, user)
    user.password = _hashed(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        record(principal, user, "Password changed.")


def set_role(user: User, role: str, principal: Principal) -> None:
    if role != user.role:
        _change(user, principal, f"Role changed from {user.role} to {role}.", role=_checked_role(role))


def set_active(user: User, active: bool, principal: Principal) -> None:
    if active != user.is_active:
        _change(user, principal, "Activated." if active else "Deactivated.", is_active=active)


@transaction.atomic
def _change(user: User, principal: Principal, message: str, **fields: object) -> None:
    # Locked, so that two admins cannot each remove the other.
    principal.require(Role.ADMIN)
    admins = User.objects.filter(role=Role.ADMIN, is_active=True).order_by("id").select_for_update()
    if [admin.id for admin in admins] == [user.id]:
        raise WrongState(f"{user.username} is the only admin. Make another one first.")
    User.objects.filter(id=user.id).update(**fields)
    record(principal, user, message)
    user.refresh_from_db()


def _checked_name(name: str) -> str:
    name = User.normalize_username(name.strip())
    if len(name) > MAX_NAME or not re.fullmatch(r"[\w.@+-]+", name):
        raise Invalid(f"A user's name has 1 to {MAX_NAME} letters, digits and the signs @ . + - _")
    return name


def _checked_role(role: str) -> str:
    if role not in list(Role):
        raise Invalid(f"A role is one of {', '.join(list(Role))}.")
    return role


def _hashed(password: str | None) -> str:
    if password is not None:
        try:
            validate_password(password)
        except ValidationError as error:
            raise Invalid(" ".join(error.messages)) from None
    return make_password(password)
