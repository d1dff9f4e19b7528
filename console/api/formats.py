"""JSON in and out, and the one shape of a refusal."""

import codecs
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Schema
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser
from ninja.renderers import BaseRenderer
from ninja.responses import NinjaJSONEncoder

from console.problems import problem
from orchestration.language import Faults
from orchestration.refusals import TooLarge

MOST_ERRORS, MOST_VALUES = 50, 250_000
_UP_TO_A_VALUE = re.compile(rb'(?:[^",[{]++|"(?:[^"\\]++|\\.)*+"?)*+(?:[,[{]|\Z)', re.DOTALL)
# A fraction stays as written, so that the variable 1.10 does not become 1.1.
_decode = msgspec.json.Decoder(float_hook=str).decode
_encode = msgspec.json.Encoder(enc_hook=NinjaJSONEncoder().default).encode


class Done(Schema):
    pass


class JsonIn(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        body = request.body.removeprefix(codecs.BOM_UTF8)
        # Counted first, since a value that is parsed and checked can take a hundred times its bytes.
        if len(body) > MOST_VALUES and any(islice(_UP_TO_A_VALUE.finditer(body), MOST_VALUES, None)):
            raise TooLarge(f"A body has at most {MOST_VALUES:,} values. Send a long list as text, an item a line.")
        return _decode(body)


class JsonOut(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return _encode(data)


def answer_faults(request: HttpRequest, error: Any) -> HttpResponse:
    assert isinstance(error, Faults)
    return JsonResponse({"errors": [{"message": each.message, "line": each.line} for each in error.faults]}, status=422)


def answer_invalid(request: HttpRequest, error: Any) -> HttpResponse:
    assert isinstance(error, ValidationError)
    status = 413 if any(each["type"] == "too_long" for each in error.errors) else 422
    return JsonResponse({"errors": [{"message": _worded(each)} for each in error.errors[:MOST_ERRORS]]}, status=status)


def _worded(error: Mapping[str, Any]) -> str:
    source, *path = error["loc"]
    where = ".".join(str(part)[:100] for part in (path[1:] if source == "body" else path[-1:])) or f"The {source}"
    if error["type"] == "too_long":
        return f"{where}: at most {error['ctx']['max_length']:,} items are allowed"
    ours = {"missing": "is required", "model_type": "must be a JSON object"}
    return f"{where}: {ours.get(error['type']) or error['msg'].removeprefix('Value error, ')}"


def answer_http_error(request: HttpRequest, error: Any) -> HttpResponse:
    assert isinstance(error, HttpError)
    if isinstance(error, AuthenticationError):
        return ask_for_token(request)
    if isinstance(error.__cause__, TooLarge):
        return problem(request, 413, str(error.__cause__))
    if error.__cause__:
        return problem(request, 422, f"The body is not JSON in UTF-8: {error.__cause__}")
    return problem(request, error.status_code, str(error))


def ask_for_token(request: HttpRequest) -> HttpResponse:
    response = problem(request, 401, "This needs a valid token, in the header 'Authorization: Bearer TOKEN'.")
    response["WWW-Authenticate"] = "Bearer"
    return response


def text_body(*media_types: str) -> dict[str, Any]:
    """Tells OpenAPI of a body that the call reads by itself."""
    return {
        "requestBody": {"required": True, "content": {each: {"schema": {"type": "string"}} for each in media_types}}
    }


TEXT_REPLY = {"responses": {200: {"content": {"text/plain": {"schema": {"type": "string"}}}}}}
TEXT = "text/plain; charset=utf-8"
