"""Who may use the console and the API."""

from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models.functions import Lower

from orchestration.principal import Principal
from orchestration.principal import Role as Role


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True)
    role = models.TextField(choices=[(role.value, role.title()) for role in Role], default=Role.VIEWER.value)
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = "username"

    class Meta:
        constraints = [
            models.UniqueConstraint(Lower("username"), name="user_named_once"),
            models.CheckConstraint(condition=models.Q(role__in=[role.value for role in Role]), name="user_has_a_role"),
        ]

    @property
    def principal(self) -> Principal:
        return Principal(self.username, Role(self.role))

    def has_role(self, least: Role) -> bool:
        return self.principal.has_role(least)

    @property
    def can_operate(self) -> bool:
        return self.principal.has_role(Role.OPERATOR)

    @property
    def is_admin(self) -> bool:
        return self.principal.has_role(Role.ADMIN)


class Token(models.Model):
    """An API token. Only its hash is kept, and it acts with whatever role its user has now."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.TextField()
    digest = models.TextField(unique=True)
    ending = models.TextField()  # its last characters, to tell it by
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True)


class SignInAttempt(models.Model):
    """A recent sign-in that has not succeeded."""

    name = models.TextField()  # hashed, since people type their password there
    address = models.TextField()
    at = models.DateTimeField(db_index=True)
