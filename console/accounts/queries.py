"""What the pages and commands read about users and their tokens."""

from django.db.models import QuerySet

from console.models import Token, User
from orchestration.principal import Principal, Role
from orchestration.refusals import NotFound


def _users(who: Principal) -> QuerySet[User]:
    who.require(Role.ADMIN)
    return User.objects.order_by("username")


def list_users(who: Principal) -> list[User]:
    return list(_users(who))


def get_user(who: Principal, user_id: int) -> User:
    if user := _users(who).filter(id=user_id).first():
        return user
    raise NotFound(f"There is no user {user_id}.")


def admins_who_can_sign_in(who: Principal) -> list[str]:
    users = _users(who).filter(is_active=True)
    return [user.username for user in users if user.is_admin and user.has_usable_password()]


def visible_tokens(who: Principal) -> QuerySet[Token]:
    """Admins see everybody's tokens, and other users their own."""
    tokens = Token.objects.select_related("user").order_by("user__username", "-id")
    return tokens if who.has_role(Role.ADMIN) else tokens.filter(user__username=who.name)


def list_tokens(who: Principal, owner: User | None) -> list[Token]:
    """Lists one user's tokens or everybody's, oldest first."""
    tokens = visible_tokens(who).order_by("id")
    return list(tokens.filter(user=owner) if owner else tokens)


def get_token(who: Principal, token_id: int) -> Token:
    if token := visible_tokens(who).filter(id=token_id).first():
        return token
    raise NotFound(f"There is no token {token_id}.")
