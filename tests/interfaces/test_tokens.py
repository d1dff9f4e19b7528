"""Tokens that expire, through the page, the command and the API."""

import json
from datetime import datetime, timedelta

from django.test import Client
from django.utils import timezone

from console.models import Token


def status_with(token):
    return Client().get("/api/v1/orders", headers={"Authorization": f"Bearer {token}"}).status_code


def days_left(expires_at):
    return round((expires_at - timezone.now()) / timedelta(days=1))


def test_a_token_from_the_page_works_until_it_expires(browser_of):
    client = browser_of("viewer")
    token = client.post("/account/tokens/", {"name": "report", "days": "90"}).context["new_token"]
    assert (status_with(token), days_left(Token.objects.get().expires_at)) == (200, 90)
    Token.objects.update(expires_at=timezone.now())
    assert (status_with(token), "Expired" in client.get("/account/").text) == (401, True)


def test_the_command_takes_a_duration_or_a_day(orchmon):
    orchmon("user", "add", "robot")
    for options in ([], ["--expires", "7d"], ["--expires", "2099-01-01T00:00Z"]):
        orchmon("token", "create", "robot", *options)
    never, week, far = (each["expires_at"] for each in json.loads(orchmon("token", "list", "--json").stdout))
    assert (never, days_left(datetime.fromisoformat(week)), far) == (None, 7, "2099-01-01T00:00:00Z")
    assert "has passed" in orchmon("token", "create", "robot", "--expires", "2001-01-01", code=1).stderr
    orchmon("token", "create", "robot", "--expires", "soon", code=2)


def test_a_token_makes_none_that_outlives_it(orchmon, remote):
    settings = remote("viewer")
    settings["ORCHMON_TOKEN"] = orchmon("token", "create", "--expires", "7d", **settings).stdout.strip()
    assert "cannot last longer" in orchmon("token", "create", "--expires", "8d", code=1, **settings).stderr
    assert "It expires at" in orchmon("token", "create", **settings).stderr
    assert days_left(Token.objects.latest("id").expires_at) == 7


def test_only_an_admin_reaches_the_tokens_of_others(api_as):
    operator, admin = api_as("operator"), api_as("admin")
    theirs = Token.objects.get(user=admin.user).id
    assert [each["user"] for each in operator.get("/tokens").json()["items"]] == ["operator"]
    assert [operator.get("/tokens", user=name).status_code for name in ("admin", "admn")] == [403, 403]
    assert (operator.refusal("/tokens", {"user": "admin"})[0], operator.refusal(f"/tokens/{theirs}/revoke")[0]) == (
        403,
        404,
    )
    made = admin.post("/tokens", {"user": "operator"}).json()
    assert status_with(made["token"]) == 200
    operator.post(f"/tokens/{made['id']}/revoke")
    assert status_with(made["token"]) == 401
