"""Who may use the console and the API."""

from collections.abc import Iterable
from datetime import datetime
from functools import cache, cached_property
from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import Group
from django.db import models, transaction
from django.db.models import Exists, OuterRef, Subquery, Value
from django.db.models.functions import Coalesce, Lower, Substr
from django.utils import timezone
from django.utils.crypto import salted_hmac

from orchestration.models import Team
from orchestration.principal import Principal, Right, Role, Way
from orchestration.queries.teams import with_memberships

# A user's role is their one group named "role:ROLE". The prefix keeps any other group from passing for a role.
ROLE_PREFIX = "role:"


@cache
def _with_rights() -> "models.QuerySet[User]":
    """Reads the role with the user, and whether there are groups or teams to read.

    Every request needs those, and building this query takes longer than running it, so it is built once.
    """
    groups = Group.objects.filter(user=OuterRef("id"))
    role = groups.filter(name__startswith=ROLE_PREFIX).values(role=Substr("name", len(ROLE_PREFIX) + 1))[:1]
    users: Any = models.QuerySet(User)
    return users.annotate(  # type: ignore[no-any-return]
        role=Coalesce(Subquery(role), Value(Role.MEMBER.value)),
        may_have_groups=Exists(groups.exclude(name__startswith=ROLE_PREFIX)),
        may_have_teams=Exists(Team.objects.filter(retired=False)),
    )


class UserManager(BaseUserManager["User"]):
    def get_queryset(self) -> "models.QuerySet[User]":
        return _with_rights().all()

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
    # Single sign-on knows its users by these two. They are empty for a local account.
    issuer = models.TextField(default="")
    subject = models.TextField(default="")

    role: str  # The manager fills this in from the groups.
    may_have_groups = may_have_teams = True  # Where the manager sets one of these to False, that saves a query.
    token_used = ""  # `tokens.user_of` names the token here with which the user was found.
    token_expires_at: datetime | None = None
    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = "username"

    class Meta:
        constraints = [
            models.UniqueConstraint(Lower("username"), name="user_named_once"),
            models.UniqueConstraint(fields=["issuer", "subject"], condition=~models.Q(issuer=""), name="subject_once"),
        ]

    def store_role(self, role: str) -> None:
        """Puts the user in this role's group, and takes them out of the other roles' groups."""
        group, _ = Group.objects.get_or_create(name=f"{ROLE_PREFIX}{role}")
        self.groups.set([*self.groups.exclude(name__startswith=ROLE_PREFIX), group])
        self.role = str(role)
        self._forget_rights()

    def store_groups(self, names: Iterable[str]) -> None:
        """Puts the user in these groups and in no others. The role stays, and a name that looks like one is dropped."""
        groups = [Group.objects.get_or_create(name=name)[0] for name in names if not name.startswith(ROLE_PREFIX)]
        self.groups.set([*self.groups.filter(name__startswith=ROLE_PREFIX), *groups])
        self.may_have_groups = True
        self._forget_rights()

    def _forget_rights(self) -> None:
        for cached in ("group_names", "principal"):
            vars(self).pop(cached, None)

    def get_session_auth_hash(self) -> str:
        """Django ends a user's sign-ins when this changes. It changes with the password and with each deactivation."""
        of_password = super().get_session_auth_hash()
        if not self.deactivations:
            return of_password
        return salted_hmac("deactivations", f"{self.deactivations} {of_password}", algorithm="sha256").hexdigest()

    @cached_property
    def group_names(self) -> frozenset[str]:
        """The role is not among them."""
        groups = self.groups.exclude(name__startswith=ROLE_PREFIX)
        return frozenset(groups.values_list("name", flat=True) if self.may_have_groups else ())

    @cached_property
    def principal(self) -> Principal:
        way = Way.API if self.token_used else Way.CONSOLE
        who = Principal(self.username, Role(self.role), self.group_names, way=way, token=self.token_used)
        return with_memberships(who) if self.may_have_teams and not self.is_admin else who

    def has_role(self, least: Role) -> bool:
        return Role(self.role).right >= least.right

    @property
    def can_operate(self) -> bool:
        """This is True for an operator of any workflow. Ask the principal about a particular one."""
        return self.principal.may_somewhere(Right.OPERATE)

    @property
    def can_author(self) -> bool:
        return self.principal.may_somewhere(Right.AUTHOR)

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
    expires_at = models.DateTimeField(null=True)

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class SignInAttempt(models.Model):
    """A recent sign-in that has not succeeded."""

    name = models.TextField()  # It is hashed, because people sometimes type their password into the name field.
    address = models.TextField()
    at = models.DateTimeField(db_index=True)


class SentForm(models.Model):
    """The key of a form that has been sent. See `console.once`."""

    key = models.UUIDField(primary_key=True)
    at = models.DateTimeField(db_index=True)
