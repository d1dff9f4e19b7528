"""Signing in and out."""

from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView
from django.contrib.sessions.backends.db import SessionStore
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from console import problems

from . import throttle
from .forms import SignInForm

sign_out = transaction.atomic(LogoutView.as_view())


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


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Signing in changes the CSRF token, so a sign-in form that is open in another tab fails the check."""
    if request.path != reverse("login"):
        return problems.stale_form(request, reason)
    view, name = SignIn(), request.POST.get("username", "").strip()
    view.setup(request)
    if request.user.is_authenticated and request.user.get_username().lower() == name.lower():
        return redirect(view.get_success_url())
    # Nobody is signed in by this request. The visitor gets a new form, and has to send that.
    form = SignInForm(request, initial={"username": name})
    return view.render_to_response(view.get_context_data(form=form, expired=reason)).render()  # type: ignore[attr-defined, no-any-return]
