"""Webhooks, through the web application."""

import hmac
import json

import pytest

from orchestration.hidden_text import all_revealed, hide_all
from orchestration.models import Order
from orchestration.operations import workflows
from orchestration.principal import SYSTEM

SECRET, BODY = "s3cret", b'{"data": {"id": 7}}'
BEARER = {"Authorization": f"Bearer {SECRET}"}
SHOP = """
workflow: shop
variables: {body: "", invoice: {required: true}, more: usual}
trigger: {webhook: shop, secret: HOOK, set: body, fields: {invoice: data.id, more: more}, key: data.id}
jobs: {a: x}
steps: a
"""


@pytest.fixture
def post(orchestrator, client, monkeypatch):
    monkeypatch.setenv("ORCHMON_SECRET_HOOK", SECRET)
    orchestrator.apply(SHOP)

    def post(body=BODY, headers=BEARER, name="shop", content_type="application/json"):
        return client.generic("POST", f"/api/v1/hooks/{name}", body, content_type, headers=headers)

    return post


def signed(body, secret=SECRET):
    return {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}


def variables(reply):
    return all_revealed(Order.objects.get(id=reply.json()["id"]).variables.values)


@pytest.mark.parametrize("content_type", ["application/json", "application/x-www-form-urlencoded"])
@pytest.mark.parametrize("headers", [BEARER, signed(BODY)])
def test_a_request_that_proves_the_secret_makes_an_order(post, headers, content_type):
    reply = post(headers=headers, content_type=content_type)
    assert variables(reply) == {"body": BODY.decode(), "invoice": "7", "more": "usual"}


@pytest.mark.parametrize(
    "headers",
    [{}, {"Authorization": "Bearer sécret"}, {"Authorization": SECRET}, signed(BODY + b" "), signed(BODY, "other")],
)
def test_any_other_is_refused_and_raises_nothing(post, headers, notices):
    assert (post(headers=headers).status_code, Order.objects.count(), notices) == (401, 0, [])


def test_without_the_secret_nothing_passes_and_one_error_says_so(post, monkeypatch, notices):
    monkeypatch.setenv("ORCHMON_SECRET_HOOK", "")
    assert [post(headers=each).status_code for each in ({"Authorization": "Bearer "}, signed(BODY, ""))] == [401] * 2
    assert ["the web server has no ORCHMON_SECRET_HOOK" in each.text for each in notices] == [True]


@pytest.mark.parametrize("key", [7, "x" * 500, "a\nb"])
def test_a_repeated_key_gives_the_same_order(post, key):
    first, again, other = (
        post(json.dumps({"data": {"id": value}, "more": attempt})).json()
        for attempt, value in enumerate([key, key, f"{key}1"])
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1.10", "1.10"),
        ("true", "true"),
        ('["a", 2]', "a\n2"),
        ('{"a": "é"}', '{"a": "é"}'),
        ('"$(x) $body"', "$(x) $body"),
        (f'"{hide_all("x")}"', hide_all("x")),
    ],
)
def test_a_field_arrives_as_it_was_written(post, written, value):
    assert variables(post(f'{{"data": {{"id": 1}}, "more": {written}}}'.encode()))["more"] == value


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"<xml/>", 422, "not JSON"),
        (b"[" * 100_000, 422, "not JSON"),
        (b"\xff", 422, "not text in UTF-8"),
        (b"{}", 422, "no value at data.id"),
        (rb'{"data": {"id": "\u0000"}}', 422, "NUL"),
        (rb'{"data": {"id": "\ud800"}}', 422, "not valid Unicode"),
        (BODY.ljust(2**20 + 1), 413, "at most 1,048,576"),
    ],
    ids=range(7),
)
def test_a_bad_body_is_refused_and_raises_one_error(post, notices, body, status, words):
    reply = post(body)
    post(body)
    assert (reply.status_code, words in reply.json()["errors"][0]["message"]) == (status, True)
    assert [words in each.text for each in notices] == [True]
    assert post(BODY.ljust(2**20)).status_code == 200


def test_an_unknown_name(post):
    assert post(name="other").status_code == 401


def test_a_disabled_workflow_takes_the_request_and_holds_its_order(post, orchestrator):
    workflows.disable("shop", SYSTEM)
    order = post().json()["id"]
    assert orchestrator.work() == []
    workflows.enable("shop", SYSTEM)
    assert orchestrator.work() == [order]
