"""The Account page, where users look after themselves, and the admins' Users page."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from console.accounts import queries, tokens, users
from console.accounts.access import principal_of, requires, signed_in
from console.accounts.forms import NewUserForm, OwnPasswordForm, RoleForm, SetPasswordForm, TokenForm
from orchestration.principal import Role

from ..forms import showing_refusals
from ..replies import go_to


def _posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def account(request: HttpRequest, **shown: Any) -> HttpResponse:
    """`shown` holds a form that was refused, or the token that was just made."""
    context = {
        "tokens": queries.list_tokens(principal_of(request), signed_in(request))[::-1],
        "token_form": TokenForm(signed_in(request)),
        "groups": sorted(signed_in(request).group_names),
        "password_form": OwnPasswordForm(request),
    }
    return render(request, "accounts/account.html", context | shown)


def change_own_password(request: HttpRequest) -> HttpResponse:
    user, form = signed_in(request), OwnPasswordForm(request, _posted(request))
    if not form.is_valid():
        return account(request, password_form=form)
    users.set_password(user, form.cleaned_data["new_password1"], user.principal)
    update_session_auth_hash(request, user)
    messages.success(request, "Your password is changed, and you are signed out everywhere else.")
    return redirect("account")


def create_token(request: HttpRequest) -> HttpResponse:
    form = TokenForm(signed_in(request), _posted(request))
    if form.is_valid():
        with showing_refusals(form):
            secret = tokens.create(
                signed_in(request), form.cleaned_data["name"], principal_of(request), form.expires_at()
            )
            # The token is shown in this answer and not after a redirect, so that it is never in a cookie or a table.
            return account(request, new_token=secret)
    return account(request, token_form=form)


def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    if request.method != "POST":
        return render(request, "accounts/revoke.html", {"token": queries.get_token(principal_of(request), token_id)})
    tokens.revoke(token_id, principal_of(request))
    return _back(request, "The token is revoked.", "users" if "everyone" in request.GET else "account")


def user_list(request: HttpRequest, **shown: Any) -> HttpResponse:
    who = principal_of(request)
    context = {
        "users": queries.list_users(who),
        "tokens": queries.visible_tokens(who),
        "form": NewUserForm(),
    }
    return render(request, "accounts/users.html", context | shown)


@requires(Role.ADMIN)
def add_user(request: HttpRequest) -> HttpResponse:
    form = NewUserForm(_posted(request))
    if form.is_valid():
        given = form.cleaned_data
        with showing_refusals(form):
            user = users.create_user(given["name"], given["role"], given["password"] or None, principal_of(request))
            messages.success(request, f"Added {user.username}.")
            return redirect("users")
    return user_list(request, form=form)


def change_role(request: HttpRequest, user_id: int) -> HttpResponse:
    user = queries.get_user(principal_of(request), user_id)
    form = RoleForm(_posted(request), initial={"role": user.role, "version": user.role}, auto_id="dialog-%s")
    if form.is_valid():
        with showing_refusals(form):
            users.set_role(user, form.cleaned_data["role"], principal_of(request), form.cleaned_data["version"])
            # An admin who has just given up the role can no longer see the list.
            page = "account" if user == request.user and not user.is_admin else "users"
            return _back(request, f"{user.username} has the role {user.role}.", page)
    context = {"form": form, "title": f"Change the role of {user.username}", "button": "Change the role"}
    return render(request, "accounts/change.html", context)


def set_password(request: HttpRequest, user_id: int) -> HttpResponse:
    user = queries.get_user(principal_of(request), user_id)
    form = SetPasswordForm(_posted(request), auto_id="dialog-%s")
    if form.is_valid():
        with showing_refusals(form):
            users.set_password(user, form.cleaned_data["password"], principal_of(request))
            if user == request.user:
                update_session_auth_hash(request, user)
            return _back(request, f"Changed the password of {user.username}.")
    context = {"form": form, "title": f"Set the password of {user.username}", "button": "Set the password"}
    return render(request, "accounts/change.html", context)


def set_active(request: HttpRequest, user_id: int, active: bool) -> HttpResponse:
    user = queries.get_user(principal_of(request), user_id)
    if request.method != "POST":
        return render(request, "accounts/activate.html", {"subject": user, "active": active})
    users.set_active(user, active, principal_of(request))
    return _back(request, f"{'Activated' if active else 'Deactivated'} {user.username}.")


def _back(request: HttpRequest, message: str, page: str = "users") -> HttpResponse:
    """Answers a dialog by loading the page again, because these pages do not refresh themselves."""
    messages.success(request, message)
    return go_to(reverse(page))
