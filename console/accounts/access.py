"""Every page needs a sign-in, and some need a role."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from console.models import User
from console.problems import explain, is_for_programs
from orchestration.operations.isolation import OUTAGE
from orchestration.principal import Principal, Right, Role

P = ParamSpec("P")
T = TypeVar("T")
View = Callable[Concatenate[HttpRequest, P], T]


class CommandRequest(HttpRequest):
    """An API call that a command makes in its own process. It has no user and no token; see `api.direct`."""

    body: bytes = b""  # This hides Django's property, which would read it from a connection.

    def __init__(self, principal: Principal, body: bytes) -> None:
        super().__init__()
        self.principal, self.body = principal, body


def signed_in(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def principal_of(request: HttpRequest) -> Principal:
    """Returns who is asking: the signed-in user of a page, the user whose token an API call carries, or a command."""
    return request.principal if isinstance(request, CommandRequest) else signed_in(request).principal


def admit(who: Principal, least: Role | Right) -> None:
    """A right lets in whoever has it to any workflow, and the operation checks it for the workflow in question."""
    if isinstance(least, Right):
        who.require_somewhere(least)
    else:
        who.require(least)


def requires(least: Role | Right) -> Callable[[View[P, T]], View[P, T]]:
    """Keeps a view from even showing its form to a user whom the operation behind it would refuse."""

    def guard(view: View[P, T]) -> View[P, T]:
        @wraps(view)
        def guarded(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> T:
            admit(principal_of(request), least)
            return view(request, *args, **kwargs)

        return guarded

    return guard


class SignInRequired(LoginRequiredMiddleware):
    def process_view(self, request: HttpRequest, view_func: Any, view_args: Any, view_kwargs: Any) -> Any:
        if is_for_programs(request):  # Those addresses ask for a token instead.
            return None
        try:
            return super().process_view(request, view_func, view_args, view_kwargs)
        except OUTAGE as error:  # Django hands only a view's errors to `AnswerProblems`.
            return explain(request, error)

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if htmx := HtmxDetails(request):
            # The whole window goes to the sign-in page, and returns to the page that held the panel.
            return HttpResponseClientRedirect(redirect_to_login(htmx.current_url_abs_path or "/").url)
        return redirect_to_login(request.get_full_path() if request.method in ("GET", "HEAD") else "/")
