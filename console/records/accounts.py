from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from console.models import Token, User

from .paging import Column, read


@dataclass
class UserRecord:
    name: Annotated[str, Column("username")]
    role: str
    active: Annotated[bool, Column("is_active")]
    last_sign_in: Annotated[datetime | None, Column("last_login")]


@dataclass
class TokenRecord:
    id: int
    user: Annotated[str, Column("user__username")]
    name: str
    ending: str
    created_at: datetime
    used_at: datetime | None


def users() -> list[UserRecord]:
    return read(UserRecord, User.objects.order_by("username"))


def tokens(owner: User | None) -> list[TokenRecord]:
    return read(TokenRecord, (owner.tokens if owner else Token.objects).order_by("id"))
