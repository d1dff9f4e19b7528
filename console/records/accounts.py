from dataclasses import dataclass
from datetime import datetime

from console.models import Token, User

from .paging import column, read


@dataclass
class UserRecord:
    name: str = column("username")
    role: str
    active: bool = column("is_active")
    last_sign_in: datetime | None = column("last_login")


@dataclass
class TokenRecord:
    id: int
    user: str = column("user__username")
    name: str
    ending: str
    created_at: datetime
    used_at: datetime | None


def users() -> list[UserRecord]:
    return read(UserRecord, User.objects.order_by("username"))


def tokens(owner: User | None) -> list[TokenRecord]:
    return read(TokenRecord, (owner.tokens if owner else Token.objects).order_by("id"))
