"""Signing in and out."""

import logging
from datetime import timedelta
from types import ModuleType
from typing import Any

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView
from django.contrib.sessions.backends.db import SessionStore
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET

from console import problems
from orchestration.refusals import Forbidden, NotFound

from . import sign_in_record, single_sign_on, throttle
from .forms import SignInForm

logger = logging.getLogger(__name__)
NEXT_PAGE = "page_after_single_sign_on"
# Groups are read only at a sign-in, so this is how long somebody who has left one can keep its rights.
SSO_SIGN_IN_LASTS = timedelta(hours=12)

sign_in_record.connect()
sign_out = transaction.atomic(LogoutView.as_view())


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "accounts/login.html"

    def get_context_data(self, **shown: Any) -> dict[str, Any]:
        return super().get_context_data(**shown) | {"has_single_sign_on": bool(settings.OIDC.issuer)}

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


@login_not_required
@require_GET
def begin_single_sign_on(request: HttpRequest) -> HttpResponse:
    """A link leads here. The Content-Security-Policy would not let a form be redirected to the provider."""
    provider = _provider()
    try:
        response: HttpResponse = provider.send_to_provider(request)
    except provider.ProviderError as error:
        return _single_sign_on_failed(request, str(error), error.detail, error.status)
    request.session[NEXT_PAGE] = _sign_in_view(request).get_success_url()
    return response


@login_not_required
@require_GET
def finish_single_sign_on(request: HttpRequest) -> HttpResponse:
    provider = _provider()
    try:
        user = single_sign_on.user_for(provider.identity_from(request))
    except provider.ProviderError as error:
        return _single_sign_on_failed(request, str(error), error.detail, error.status)
    except Forbidden as refusal:
        return _single_sign_on_failed(request, str(refusal), "", 403)
    next_page = request.session.pop(NEXT_PAGE, None) or settings.LOGIN_REDIRECT_URL
    with transaction.atomic():
        SessionStore.clear_expired()
        login(request, user)
    request.session.set_expiry(timezone.now() + SSO_SIGN_IN_LASTS)
    return redirect(next_page)


def _provider() -> ModuleType:
    """It is imported only here, since Authlib and its cryptography take time and memory."""
    if not settings.OIDC.issuer:
        raise NotFound("Single sign-on is not set up here.")
    from . import provider

    return provider


def _single_sign_on_failed(request: HttpRequest, message: str, detail: str, status: int) -> HttpResponse:
    if detail:
        logger.warning("Single sign-on has failed: %r", detail[:500])
    view = _sign_in_view(request)
    shown = view.get_context_data(form=SignInForm(request), single_sign_on_failure=message)
    shown["next"] = shown["next"] or request.session.get(NEXT_PAGE, "")  # Another try leads to the same page.
    return render(request, SignIn.template_name, shown, status=status)


def _sign_in_view(request: HttpRequest) -> SignIn:
    view = SignIn()
    view.setup(request)
    return view


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Signing in changes the CSRF token, so a sign-in form that is open in another tab fails the check."""
    if request.path != reverse("login"):
        return problems.stale_form(request, reason)
    view, name = _sign_in_view(request), request.POST.get("username", "").strip()
    if request.user.is_authenticated and request.user.get_username().lower() == name.lower():
        return redirect(view.get_success_url())
    # Nobody is signed in by this request. The visitor gets a new form, and has to send that.
    form = SignInForm(request, initial={"username": name})
    return render(request, SignIn.template_name, view.get_context_data(form=form, expired=reason))
