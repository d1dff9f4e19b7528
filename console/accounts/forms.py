"""The forms of the Account and Users pages."""

from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.contrib.auth import forms as auth_forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone

from console.models import User
from orchestration.principal import Role

from . import throttle, tokens, users
from .access import signed_in

TOKEN_DAYS = (7, 30, 90, 365)
ROLES = [(role.value, role.value) for role in Role]


def _new_password_field(**options: Any) -> forms.CharField:
    return forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"}), **options)


class SignInForm(auth_forms.AuthenticationForm):
    error_messages = {"invalid_login": "The name or the password is wrong."}

    def clean(self) -> dict[str, Any]:
        assert self.request is not None
        name = self.cleaned_data.get("username")
        if not name or not self.cleaned_data.get("password"):
            raise ValidationError("Enter your name and your password.")
        if not throttle.admit(self.request, name):
            raise ValidationError(throttle.REFUSAL, code="throttled")
        cleaned = super().clean()
        throttle.forgive(self.request, name)
        return cleaned


class OwnPasswordForm(auth_forms.PasswordChangeForm):  # type: ignore[type-arg, unused-ignore]
    """Guesses at the current password count against the same limits as failed sign-ins."""

    error_messages = {
        "password_incorrect": "The current password is wrong.",
        "password_mismatch": "The two new passwords differ.",
    }
    old_password = forms.CharField(
        label="Current password", strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )
    new_password1 = _new_password_field(label="New password")
    new_password2 = _new_password_field(label="New password again")

    def __init__(self, request: HttpRequest, data: Any = None) -> None:
        super().__init__(signed_in(request), data)
        self.request = request

    def clean_old_password(self) -> str:
        name = self.user.get_username()
        if not throttle.admit(self.request, name):
            raise ValidationError(throttle.REFUSAL)
        password = super().clean_old_password()
        throttle.forgive(self.request, name)
        return password


class TokenForm(forms.Form):
    name = forms.CharField(
        max_length=tokens.MAX_NAME,
        widget=forms.TextInput({"placeholder": "What it is for", "aria-label": "The new token's name"}),
    )
    days = forms.TypedChoiceField(
        coerce=int, empty_value=None, required=False, widget=forms.Select({"aria-label": "When it expires"})
    )

    def __init__(self, user: User, data: Any = None) -> None:
        super().__init__(data)
        lifetimes = [days for days in TOKEN_DAYS if not user.issuer or days <= tokens.LONGEST_WITH_SSO.days]
        choices = [(str(days), f"Expires in {days} days") for days in lifetimes]
        self.fields["days"].choices = choices if user.issuer else [("", "Never expires"), *choices]  # type: ignore[attr-defined]

    def expires_at(self) -> datetime | None:
        days = self.cleaned_data["days"]
        return timezone.now() + timedelta(days=days) if days else None


class NewUserForm(forms.Form):
    name = forms.CharField(
        max_length=users.MAX_NAME, widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"})
    )
    role = forms.ChoiceField(choices=ROLES, initial=Role.VIEWER.value)
    password = _new_password_field(
        required=False, help_text="Leave it empty for a program, and run “orchmon token create NAME”."
    )


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=ROLES)
    # This is the role that the page showed. If another admin has changed it since, the form is refused.
    version = forms.ChoiceField(choices=ROLES, widget=forms.HiddenInput)


class SetPasswordForm(forms.Form):
    password = _new_password_field(label="New password", help_text="This signs the user out everywhere.")
