"""Changes to users. Each one is written to the record of changes."""

import re
import secrets

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from console.models import ROLE_PREFIX, User
from orchestration.operations import audit
from orchestration.principal import Principal, Role
from orchestration.refusals import ChangedMeanwhile, Invalid, NotFound, WrongState, hint
from orchestration.store.audit import Changes

MAX_NAME = 150


def find(name: str) -> User:
    try:
        return User.objects.get_by_natural_key(name)
    except User.DoesNotExist:
        known = User.objects.values_list("username", flat=True)
        raise NotFound(f"There is no user '{name}'.{hint(name, known)}") from None


def find_for(principal: Principal, name: str) -> User:
    """Only an admin learns whether there is such a user, unless it is their own."""
    if name.lower() != principal.name.lower():
        principal.require(Role.ADMIN)
    return find(name)


def require_self_or_admin(principal: Principal, user: User) -> None:
    """Users look after their own password and tokens, and admins after everybody's."""
    if principal.name != user.username:
        principal.require(Role.ADMIN)


def record(principal: Principal, action: str, user: User, changes: Changes | None = None) -> None:
    audit.record(principal, action, "user", user.username, changes=changes)


def create_user(name: str, role: str, password: str | None, principal: Principal) -> User:
    """Without a password, the user can only use tokens."""
    principal.require(Role.ADMIN)
    name, role, hashed = _checked_name(name), _checked_role(role), _hashed(password)
    try:
        with transaction.atomic():
            user = User.objects.create(role, username=name, password=hashed)
            record(principal, "add", user, {"role": (None, user.role)})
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
    except WrongState:  # Another process was quicker.
        return None
    return password


def set_password(user: User, password: str, principal: Principal) -> None:
    """This also ends the user's sign-ins."""
    require_self_or_admin(principal, user)
    if user.issuer:
        raise WrongState(f"{user.username} signs in through single sign-on, and cannot have a password here.")
    user.password = _hashed(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        record(principal, "set_password", user)


@transaction.atomic
def set_role(user: User, role: str, principal: Principal, shown_role: str | None = None) -> None:
    """With `shown_role`, the change is refused if the user no longer has the role that a page showed."""
    principal.require(Role.ADMIN)
    if user.issuer:
        raise WrongState(f"The role of {user.username} follows their groups at the provider. See ORCHMON_OIDC_ROLES.")
    current = _lock_and_reread(user)
    if shown_role not in (None, current.role):
        change = f"Someone has given {user.username} the role {current.role} since you looked."
        raise ChangedMeanwhile(f"{change} Send the form again to change it all the same.", current.role)
    if _checked_role(role) != current.role:
        _keep_an_admin(current)
        record(principal, "change", user, {"role": (current.role, role)})
    user.store_role(role)


@transaction.atomic
def set_active(user: User, active: bool, principal: Principal) -> None:
    """Deactivating ends the user's sign-ins and tokens for good. Activating does not bring them back."""
    principal.require(Role.ADMIN)
    current = _lock_and_reread(user)
    if active != current.is_active:
        _keep_an_admin(current)
        # This is also done on activation, in case a token was being made while the user was deactivated.
        current.tokens.all().delete()
        User.objects.filter(id=user.id).update(is_active=active, deactivations=current.deactivations + (not active))
        record(principal, "activate" if active else "deactivate", user)
    user.refresh_from_db()


def lock_accounts() -> None:
    """Makes changes to accounts take turns, so that two admins cannot demote each other."""
    User.objects.order_by("id").select_for_update(no_key=True).values("id").first()


def _lock_and_reread(user: User) -> User:
    lock_accounts()
    return User.objects.get(id=user.id)


def _keep_an_admin(user: User) -> None:
    """Only local accounts count, because they work while the provider of single sign-on is down."""
    admins = User.objects.filter(groups__name=f"{ROLE_PREFIX}{Role.ADMIN}", is_active=True, issuer="")
    if list(admins.values_list("id", flat=True)) == [user.id]:
        which = "admin with a local account" if settings.OIDC.issuer else "admin"
        raise WrongState(f"{user.username} is the only {which}. Make another one first.")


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
