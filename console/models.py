"""Who may use the console and the API."""

from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import Group
from django.db import models, transaction
from django.db.models import OuterRef, Subquery, Value
from django.db.models.functions import Coalesce, Lower, Substr
from django.utils.crypto import salted_hmac

from orchestration.principal import Principal, Role

# A user's role is their one group named "role:ROLE". The prefix keeps any other group from passing for a role.
ROLE_PREFIX = "role:"


class UserManager(BaseUserManager["User"]):
    def get_queryset(self) -> "models.QuerySet[User]":
        """Reads the role together with the user, because every request needs both."""
        groups = Group.objects.filter(user=OuterRef("id"), name__startswith=ROLE_PREFIX)
        role = Subquery(groups.values(role=Substr("name", len(ROLE_PREFIX) + 1))[:1])
        users: Any = super().get_queryset()
        return users.annotate(role=Coalesce(role, Value(Role.VIEWER.value)))  # type: ignore[no-any-return]

    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)

    @transaction.atomic
    def create(self, role: str = Role.VIEWER, **fields: Any) -> "User":
        user = super().create(**fields)
        user.store_role(role)
        return user


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True)
    groups = models.ManyToManyField(Group, related_name="user_set", related_query_name="user")
    is_active = models.BooleanField(default=True)
    deactivations = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)

    role: str  # The manager fills this in from the groups.
    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = "username"

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="user_named_once")]

    def store_role(self, role: str) -> None:
        """Puts the user in this role's group, and takes them out of the other roles' groups."""
        group, _ = Group.objects.get_or_create(name=f"{ROLE_PREFIX}{role}")
        self.groups.set([*self.groups.exclude(name__startswith=ROLE_PREFIX), group])
        self.role = str(role)

    def get_session_auth_hash(self) -> str:
        """Django ends a user's sign-ins when this changes. It changes with the password and with each deactivation."""
        of_password = super().get_session_auth_hash()
        if not self.deactivations:
            return of_password
        return salted_hmac("deactivations", f"{self.deactivations} {of_password}", algorithm="sha256").hexdigest()

    @property
    def principal(self) -> Principal:
        return Principal(self.username, Role(self.role))

    def has_role(self, least: Role) -> bool:
        return self.principal.has_role(least)

    @property
    def can_operate(self) -> bool:
        return self.has_role(Role.OPERATOR)

    @property
    def is_admin(self) -> bool:
        return self.has_role(Role.ADMIN)


class Token(models.Model):
    """An API token. Only its hash is kept, and it acts with whatever role its user has now."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.TextField()
    digest = models.TextField(unique=True)
    ending = models.TextField()  # People tell their tokens apart by these last characters.
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True)


class SignInAttempt(models.Model):
    """A recent sign-in that has not succeeded."""

    name = models.TextField()  # It is hashed, because people sometimes type their password into the name field.
    address = models.TextField()
    at = models.DateTimeField(db_index=True)


class SentForm(models.Model):
    """The key of a form that has been sent. See `console.once`."""

    key = models.UUIDField(primary_key=True)
    at = models.DateTimeField(db_index=True)
