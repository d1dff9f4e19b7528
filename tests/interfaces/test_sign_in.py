import re

import pytest
from django.test import Client
from django.urls import get_resolver
from django.utils import timezone

from console.accounts import throttle, users
from console.models import SignInAttempt
from orchestration.principal import Principal

PASSWORD = "correct horse battery"


@pytest.fixture(autouse=True)
def ada(db):
    return users.create_user("ada", "viewer", PASSWORD, Principal("test"))


def sign_in(password=PASSWORD, name="ada", to="", **extra):
    return Client().post("/login/", {"username": name, "password": password, "next": to}, **extra)


def example(pattern):
    """Returns a path that it matches: 16 digits for a signature, the first word of a choice, and 1 for the rest."""
    pattern = pattern.replace("[0-9a-f]{16}", "1" * 16)
    return (
        re.sub(r"<[^>]+>", "1", re.sub(r"\(\?P<\w+>(\w+)[^)]*\)", r"\1", pattern))
        .lstrip("^")
        .removesuffix("\\Z")
        .rstrip("$")
    )


def routes(patterns, prefix="/"):
    for each in patterns:
        path = prefix + example(str(each.pattern))
        yield from routes(each.url_patterns, path) if hasattr(each, "url_patterns") else [path]


def test_every_page_but_the_sign_in_needs_one(client):
    pages = [path for path in routes(get_resolver().url_patterns) if not path.startswith(("/api/v1/", "/metrics"))]
    assert [path for path in pages if not client.get(path).get("Location", "").startswith("/login/")] == [
        "/login/",
        "/login/sso/",
        "/login/sso/callback/",
    ]


def test_a_sign_in_returns_to_the_page_but_to_no_other_site():
    assert sign_in(name="ADA", to="/runs/?job=a").url == "/runs/?job=a"
    assert sign_in(to="https://example.com/").url == "/"


def test_an_expired_sign_in_leads_back_to_the_page_not_the_panel(client):
    reply = client.get("/account/", headers={"HX-Request": "true", "HX-Current-URL": "http://testserver/runs/?job=a"})
    assert reply["HX-Redirect"] == "/login/?next=/runs/%3Fjob%3Da"


def test_a_refusal_does_not_tell_which_users_exist(ada):
    users.set_active(ada, False, Principal("test"))
    for reply in (sign_in("wrong"), sign_in(name="nobody"), sign_in()):
        assert "The name or the password is wrong." in reply.text


def test_guessing_is_stopped_for_a_while_and_only_where_it_comes_from():
    assert {sign_in("wrong", name).status_code for name in ("ada", "Ada") * 5} == {200}
    assert sign_in().status_code == 429
    assert sign_in(HTTP_X_FORWARDED_FOR="192.0.2.9").status_code == 429
    assert sign_in(REMOTE_ADDR="192.0.2.1").status_code == 302
    SignInAttempt.objects.update(at=timezone.now() - throttle.WINDOW)
    assert (sign_in().status_code, SignInAttempt.objects.count()) == (302, 0)


def test_behind_a_proxy_only_its_own_word_names_the_client(settings):
    settings.BEHIND_PROXY = True
    for number in range(10):
        sign_in("wrong", HTTP_X_FORWARDED_FOR=f"192.0.2.{number}, 198.51.100.1")
    assert sign_in(HTTP_X_FORWARDED_FOR="198.51.100.1").status_code == 429
    assert sign_in(HTTP_X_FORWARDED_FOR="198.51.100.2").status_code == 302


def test_a_form_without_its_token_is_refused(ada):
    client = Client(enforce_csrf_checks=True)
    client.force_login(ada)
    reply = client.post("/account/tokens/", {"name": "x"})
    assert (reply.status_code, "Reload the page" in reply.text, ada.tokens.count()) == (403, True, 0)


def test_signing_out_ends_the_session_on_the_server(client, ada):
    client.force_login(ada)
    copy = Client()
    copy.cookies.load({name: cookie.value for name, cookie in client.cookies.items()})
    assert copy.get("/account/").status_code == 200
    client.post("/logout/")
    assert copy.get("/account/").status_code == 302


def test_reading_a_page_writes_nothing(client, ada, django_assert_max_num_queries):
    client.force_login(ada)
    token = ada.tokens.create(name="old")
    client.post(f"/account/tokens/{token.id}/revoke/")  # This leaves a message to show.
    with django_assert_max_num_queries(10) as seen:
        assert "The token is revoked." in client.get("/account/").text
    assert {query["sql"].split()[0] for query in seen} == {"SELECT"}


def open_sign_in_form(browser):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get("/login/").text)[1]
    return {"csrfmiddlewaretoken": token, "username": "ada", "password": PASSWORD, "next": "/runs/"}


def test_a_second_sign_in_tab_leads_to_its_page():
    browser = Client(enforce_csrf_checks=True)
    first_tab, second_tab = open_sign_in_form(browser), open_sign_in_form(browser)
    assert browser.post("/login/", first_tab).url == "/runs/"
    assert browser.post("/login/", second_tab).url == "/runs/"
    assert browser.post("/login/", second_tab | {"next": "https://example.com/"}).url == "/"


def test_an_expired_sign_in_form_signs_nobody_in_and_is_offered_again():
    browser = Client(enforce_csrf_checks=True)
    reply = browser.post("/login/", open_sign_in_form(Client()))
    assert "This form had expired" in reply.text
    assert browser.get("/account/").status_code == 302
    fields = dict(re.findall(r'name="(csrfmiddlewaretoken|next|username)" value="(.*?)"', reply.text))
    assert browser.post("/login/", fields | {"password": PASSWORD}).url == "/runs/"
