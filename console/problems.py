"""Turns a refusal or an outage into an answer, in the same way for pages and the API."""

import logging

from django.conf import settings
from django.core.exceptions import PermissionDenied, RequestDataTooBig, TooManyFieldsSent
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from orchestration.operations.isolation import OUTAGE
from orchestration.refusals import Forbidden, NotFound, Refusal, TooLarge, WrongState

logger = logging.getLogger(__name__)

STATUS = {Forbidden: 403, NotFound: 404, WrongState: 409, TooLarge: 413, Refusal: 422, PermissionDenied: 403}
TITLES = {403: "Not allowed", 404: "Not found", 500: "Something went wrong", 503: "The database does not answer"}


def is_for_programs(request: HttpRequest) -> bool:
    """Returns whether this is a call to the API or for the metrics, which take a token and no cookie."""
    return request.path_info.startswith(("/api/v1/", "/metrics"))


def problem(request: HttpRequest, status: int, message: str) -> HttpResponse:
    """Answers with JSON for the API, with plain text for htmx to show in its page, and otherwise with a page."""
    if is_for_programs(request):
        return JsonResponse({"errors": [{"message": message}]}, status=status)
    if "HX-Request" in request.headers:
        return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
    # It is rendered without the request, so that no context processor asks the database.
    context = {"title": TITLES.get(status, "That did not work"), "message": message, "status": status}
    return HttpResponse(render_to_string("problem.html", context), status=status)


def explain(request: HttpRequest, error: BaseException | None) -> HttpResponse | None:
    """Returns the answer to an expected error, or None for any other."""
    if isinstance(error, OUTAGE):
        logger.warning("The database does not answer: %s", str(error).partition("\n")[0])
        response = problem(request, 503, "The database does not answer. Try again in a moment.")
        response["Retry-After"] = "5"
        return response
    if isinstance(error, RequestDataTooBig | TooManyFieldsSent):
        return too_large(request)
    for kind, status in STATUS.items():
        if isinstance(error, kind):
            return problem(request, status, str(error) or TITLES.get(status, ""))
    return None


def too_large(request: HttpRequest) -> HttpResponse:
    size, fields = settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 2**20, settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
    return problem(request, 413, f"A request may hold at most {size} MB, and a form {fields:,} fields.")


class AnswerProblems(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return explain(request, exception)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.status_code != 405:
            return response
        worded = problem(request, 405, f"This address takes {response['Allow']}, not {request.method}.")
        worded["Allow"] = response["Allow"]
        return worded


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return explain(request, exception) or problem(request, 400, "The request is not well formed.")


def not_found(request: HttpRequest, exception: Http404) -> HttpResponse:
    return problem(request, 404, "There is nothing at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    return problem(request, 500, "This is a fault in Orchestration Monitor. The server's log has the details.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    advice = "Reload the page and try again. Behind a proxy, set ORCHMON_BASE_URL to the address in the browser."
    return problem(request, 403, f"The form could not be trusted. {advice} ({reason})")
