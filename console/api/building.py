"""Puts the API together from its modules."""

from collections.abc import Callable, Iterable
from functools import wraps
from importlib import import_module
from inspect import signature
from typing import Annotated, Any, get_args, get_origin

from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.operation import Operation

from console.problems import problem
from orchestration.language import Faults
from orchestration.refusals import hint

from . import formats
from .access import VIEWER

# Each of these modules of this package has a `router`.
MODULES = (
    "orders",
    "actions",
    "approvals",
    "events",
    "runs",
    "errors",
    "notifications",
    "definitions",
    "starts",
    "calendars",
    "workflows",
    "triggers",
    "workstations",
    "resources",
    "holds",
    "teams",
    "audit",
    "tokens",
    "plan",
    "planned_starts",
    "backfills",
    "notes",
)

View = Callable[..., Any]
_ERRORS = {
    "type": "array",
    "items": {
        "type": "object",
        "required": ["message"],
        "properties": {"message": {"type": "string"}, "line": {"type": ["integer", "null"]}},
    },
}
_REFUSAL = {
    "description": "Refused, and nothing was changed",
    "content": {"application/json": {"schema": {"type": "object", "properties": {"errors": _ERRORS}}}},
}


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_openapi_schema(self, *args: Any, **kwargs: Any) -> Any:
        schema = super().get_openapi_schema(*args, **kwargs)
        for calls in schema["paths"].values():
            for call in calls.values():
                call["responses"]["4XX"] = _REFUSAL
        return schema


def _token_or_sign_in(view: View) -> View:
    def guarded(request: HttpRequest, **path: Any) -> Any:
        known = VIEWER(request) or request.user.is_authenticated
        return view(request, **path) if known else formats.ask_for_token(request)

    return guarded


def _parameter_names(view: View) -> set[str]:
    """Returns the view's plain arguments, and the fields of those that are declared as `Query[Model]`."""
    names: set[str] = set()
    for name, parameter in list(signature(view).parameters.items())[1:]:
        if get_origin(parameter.annotation) is Annotated:
            fields = get_args(parameter.annotation)[0].model_fields
            names.update(field.alias or key for key, field in fields.items())
        elif name != "body":
            names.add(name)
    return names


def _refuse_unknown_parameters(view: View) -> View:
    """A misspelt `dry_run` or filter must not be passed over."""
    names = _parameter_names(view)

    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> Any:
        known = names - set(request.resolver_match.kwargs if request.resolver_match else ())
        for name in request.GET.keys() - known:
            return problem(request, 422, f"This call has no parameter '{name[:100]}'.{hint(name, known)}")
        return view(request, **arguments)

    return checked


def build_api(modules: Iterable[str]) -> Api:
    api = Api(
        title="Orchestration Monitor",
        version="1",
        description="Make a token on the Account page or with `orchmon token create USER`.",
        urls_namespace="api",
        auth=VIEWER,
        parser=formats.JsonIn(),
        renderer=formats.JsonOut(),
        docs_url=None,
        docs_decorator=_token_or_sign_in,
    )
    api.add_decorator(_refuse_unknown_parameters)
    api.add_exception_handler(Faults, formats.answer_faults)
    api.add_exception_handler(ValidationError, formats.answer_invalid)
    api.add_exception_handler(HttpError, formats.answer_http_error)
    for module in modules:
        api.add_router("", import_module(f"{__package__}.{module}").router)
    return api
