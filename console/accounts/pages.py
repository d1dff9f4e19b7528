"""The Account page, where users look after themselves, and the admins' Users page."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from console.models import Token, User
from console.pages.replies import go_to
from orchestration.models import AuditLine
from orchestration.principal import Role
from orchestration.refusals import Invalid, Refusal

from . import throttle, tokens, users
from .access import principal_of, requires, signed_in

AUDIT_LINES = 50


@contextmanager
def _reported(request: HttpRequest, success: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, success)


def _account_page(request: HttpRequest, new_token: str = "") -> HttpResponse:
    context = {"tokens": signed_in(request).tokens.order_by("-id"), "new_token": new_token}
    return render(request, "accounts/account.html", context)


@require_safe
def account(request: HttpRequest) -> HttpResponse:
    return _account_page(request)


@require_POST
def change_own_password(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    with _reported(request, "Your password is changed, and you are signed out everywhere else."):
        if not throttle.admit(request, user.username):
            raise Invalid(throttle.REFUSAL)
        if not user.check_password(request.POST.get("current", "")):
            raise Invalid("The current password is wrong.")
        throttle.forgive(request, user.username)
        if request.POST.get("password") != request.POST.get("again"):
            raise Invalid("The two new passwords differ.")
        users.set_password(user, request.POST.get("password", ""), user.principal)
        update_session_auth_hash(request, user)
    return redirect("account")


@require_POST
def create_token(request: HttpRequest) -> HttpResponse:
    # Shown in this answer, not after a redirect, so that it is never in a cookie or a table.
    return _account_page(
        request, tokens.create(signed_in(request), request.POST.get("name", ""), principal_of(request))
    )


def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    user = signed_in(request)
    owner = None if user.is_admin else user
    if request.method != "POST":
        return render(request, "accounts/revoke.html", {"token": tokens.find(token_id, owner)})
    with _reported(request, "The token is revoked."):
        tokens.revoke(token_id, user.principal, owner)
    return go_to(reverse("users" if "everyone" in request.GET else "account"))


@require_safe
@requires(Role.ADMIN)
def user_list(request: HttpRequest) -> HttpResponse:
    lines = AuditLine.objects.order_by("-id")
    if (before := request.GET.get("before", "")[:18]).isdecimal():
        lines = lines.filter(id__lt=int(before))
    audit = list(lines[: AUDIT_LINES + 1])
    context = {
        "users": User.objects.order_by("-is_active", "username"),
        "roles": list(Role),
        "tokens": Token.objects.select_related("user").order_by("user__username", "-id"),
        "audit": audit[:AUDIT_LINES],
        "older": audit[-2].id if len(audit) > AUDIT_LINES else None,
    }
    return render(request, "accounts/users.html", context)


@require_POST
@requires(Role.ADMIN)
def add_user(request: HttpRequest) -> HttpResponse:
    name, role, password = (request.POST.get(field, "") for field in ("name", "role", "password"))
    with _reported(request, f"Added {name}."):
        users.create_user(name, role, password or None, principal_of(request))
    return redirect("users")


@require_POST
@requires(Role.ADMIN)
def change_user(request: HttpRequest, user_id: int) -> HttpResponse:
    user, form = get_object_or_404(User, id=user_id), request.POST
    with _reported(request, f"Changed {user.username}."):
        if "role" in form:
            users.set_role(user, form.get("role", ""), principal_of(request))
        elif "active" in form:
            users.set_active(user, form.get("active") == "yes", principal_of(request))
        else:
            users.set_password(user, form.get("password", ""), principal_of(request))
            update_session_auth_hash(request, user)
    # An admin who has just given up the role can no longer see the list.
    return redirect("account" if user == request.user and not user.is_admin else "users")
