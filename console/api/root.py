from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.operation import Operation

from console.problems import problem
from orchestration.language import Faults
from orchestration.refusals import hint

from . import actions, definitions, errors, formats, notifications, orders, runs, workflows, workstations
from .access import VIEWER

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


def _refuse_unknown_parameters(run: Any) -> View:
    """A misspelt `dry_run` or filter must not be passed over."""
    queries = [model for model in run.__self__.models if model.__ninja_param_source__ == "query"]
    known = {name for model in queries for name in model.__ninja_flatten_map__}

    @wraps(run)
    def checked(request: HttpRequest, **path: Any) -> Any:
        for name in request.GET.keys() - known:
            return problem(request, 422, f"This call has no parameter '{name[:100]}'.{hint(name, known)}")
        return run(request, **path)

    return checked


def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")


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
api.add_decorator(_refuse_unknown_parameters, mode="view")
api.add_exception_handler(Faults, formats.answer_faults)
api.add_exception_handler(ValidationError, formats.answer_invalid)
api.add_exception_handler(HttpError, formats.answer_http_error)
for module in (orders, actions, runs, errors, notifications, definitions, workflows, workstations):
    api.add_router("", module.router)
