from typing import Any

from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpResponse

from . import throttle


class SignInForm(AuthenticationForm):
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


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "accounts/login.html"

    @transaction.atomic
    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        SessionStore.clear_expired()
        return super().form_valid(form)

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error("__all__", "throttled"):
            response.status_code = 429
            response["Retry-After"] = throttle.WINDOW.seconds
        return response
