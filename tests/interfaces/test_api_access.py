import re

import pytest
from django.test import Client

from console.accounts import tokens, users
from console.api.root import api as ninja
from console.models import Token
from orchestration.principal import Principal, Role

ADMINS_ONLY = {"/definitions", "/definitions/files", "/definitions/remove", "/teams", "/teams/rights"}


def calls():
    for path, methods in ninja.get_openapi_schema(path_prefix="")["paths"].items():
        for method in methods:
            is_for_all = method == "get" or path.startswith("/tokens") or path.endswith(("/approve", "/reject"))
            least = "admin" if path in ADMINS_ONLY else "viewer" if is_for_all else "operator"
            yield method, re.sub(r"\{\w+\}", "1", path.replace("{token_id}", "0")), least


@pytest.mark.parametrize("role", ["viewer", "operator", "admin"])
def test_each_call_needs_its_role_and_no_more(api_as, role):
    api = api_as(role)
    refused = {(method, path) for method, path, _ in calls() if getattr(api, method)(path).status_code in (401, 403)}
    beyond_its_role = {(method, path) for method, path, least in calls() if not api.user.has_role(Role(least))}
    assert refused == beyond_its_role | {("post", "/hooks/1")}  # A webhook takes its own secret, and no user's token.


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic YTpi", "Bearer é"])
def test_no_call_works_without_a_token(browser_of, header):
    signed_in = browser_of("admin")  # A cookie is not enough, so the API needs no CSRF check.
    for method, path, _ in calls():
        reply = getattr(signed_in, method)(f"/api/v1{path}", headers={"Authorization": header})
        assert (reply.status_code, reply["WWW-Authenticate"]) == (401, "Bearer"), path


def test_a_token_follows_its_user_and_can_be_revoked(api_as):
    api = api_as("operator")
    users.set_role(api.user, "viewer", Principal("test"))
    assert api.refusal("/orders") == (403, "This needs the role operator, and operator has the role viewer.")
    assert api.get("/orders").status_code == 200
    tokens.revoke(Token.objects.get().id, Principal("test"))
    assert api.get("/orders").status_code == 401


def test_only_a_tokens_hash_is_stored(api):
    assert api.token[8:-4] not in str(Token.objects.values().get())


def test_last_use_is_written_only_once_in_a_while(api):
    api.get("/orders")
    first = Token.objects.get().used_at
    api.get("/orders")
    assert Token.objects.get().used_at == first
    Token.objects.update(used_at=first - tokens.USE_NOTED_EVERY)
    api.get("/orders")
    assert Token.objects.get().used_at > first


def test_only_admins_read_the_notification_settings(api, api_as):
    api.post("/definitions", "notifications: general\nchannels: [{queue: 'stomp://a:pw@127.0.0.1/queue/x'}]")
    operator = api_as("operator")
    exported = api.get("/definitions/export", name="general").text
    assert ("127.0.0.1/queue/x" in exported, "a:pw@" in exported) == (True, False)
    assert operator.get("/definitions/export", name="general").status_code == 403
    assert operator.get("/definitions/export", name="nightly").status_code == 200


def test_the_description_needs_a_token_or_a_sign_in(api, browser_of):
    assert Client().get("/api/v1/openapi.json").status_code == 401
    assert "/api/v1/orders" in api.get("/openapi.json").json()["paths"]
    assert browser_of("viewer").get("/api/v1/openapi.json").status_code == 200
