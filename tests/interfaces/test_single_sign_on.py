"""Single sign-on against a real provider: its rules, through Django's test client."""

import re
from base64 import urlsafe_b64encode
from datetime import timedelta
from hashlib import sha256

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from django.utils import timezone

from console import checkup, environment
from console.accounts import tokens, users
from console.models import User
from orchestration import language
from orchestration.operations import definitions
from orchestration.principal import Principal
from orchestration.refusals import Invalid, WrongState
from tests.interfaces.conftest import PASSWORD
from tests.support.provider import Provider

ADMIN = Principal("test")
ROLES = {"ORCHMON_OIDC_ROLES": "it-ops=admin, night=operator, staff=viewer"}


@pytest.fixture(scope="module")
def provider():
    with Provider() as running:
        yield running


@pytest.fixture
def configure(settings, monkeypatch):
    def use(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        settings.OIDC = environment.oidc()

    return use


@pytest.fixture
def sso(db, provider, settings, configure):
    """Signs a subject in, in a new browser, and returns that browser with the last reply as `reply`."""
    configure(**provider.register(settings.BASE_URL), **ROLES)

    def go_through(subject, start="/login/sso/", via=provider, change=lambda url: url, **claims):
        via.set_user(subject, **claims)
        client = Client()
        client.reply = client.get(via.answer(change(client.get(start)["Location"]), sub=subject))
        return client

    return go_through


def user_of(client):
    return User.objects.filter(id=client.session.get("_auth_user_id")).first()


def test_a_new_user_is_a_member_and_comes_to_the_page_asked_for(sso):
    client = sso("1", start="/login/sso/?next=/runs/", preferred_username="Ann Lee")
    assert (client.reply["Location"], user_of(client).username, user_of(client).role) == (
        "/runs/",
        "sso:Ann-Lee",
        "member",
    )
    assert client.session.get_expiry_age() <= 12 * 3600
    assert sso("1", start="/login/sso/?next=http://127.0.0.2/").reply["Location"] == "/"


def test_nobody_becomes_somebody_by_their_name(sso, stored):
    users.create_user("admin", "admin", PASSWORD, ADMIN)
    definitions.apply(language.read("{team: shop, workflows: shop/*, operators: [admin, 'sso:admin']}"), ADMIN)
    first = user_of(sso("1", preferred_username="admin"))
    second = user_of(sso("2", preferred_username="ADMIN", email="admin", groups=["role:admin", "sso:admin"]))
    assert [(each.username, each.role) for each in (first, second)] == [
        ("sso:admin", "member"),
        ("sso:ADMIN-2", "member"),
    ]
    assert (second.principal.memberships, second.group_names) == ((), frozenset())
    assert user_of(sso("2", preferred_username="renamed")).username == "sso:ADMIN-2"


def test_the_same_subject_of_another_issuer_is_another_user(sso, configure, settings):
    first = user_of(sso("1"))
    with Provider() as other:
        configure(**other.register(settings.BASE_URL))
        assert user_of(sso("1", via=other)).id != first.id


def test_groups_give_the_role_and_the_teams_and_are_read_anew(sso, stored):
    definitions.apply(language.read("{team: shop, workflows: shop/*, viewers: [shop-staff]}"), ADMIN)
    earlier = sso("1", groups=["staff", "it-ops", 7])
    assert (user_of(earlier).role, earlier.get("/users/").status_code) == ("admin", 200)
    page = sso("1", groups="shop-staff").get("/workflows/").text
    assert ("shop/idle" in page, "nightly" in page, earlier.get("/users/").status_code) == (True, False, 403)
    assert "shop/idle" not in sso("1").get("/workflows/").text


def test_the_code_is_bound_to_the_browser_by_state_nonce_and_pkce(sso, provider):
    provider.received.clear()
    assert user_of(sso("1"))
    sent = {key: value for request in provider.received for key, value in request.items()}
    challenge = urlsafe_b64encode(sha256(sent["code_verifier"].encode()).digest()).rstrip(b"=").decode()
    assert (sent["code_challenge"], sent["code_challenge_method"]) == (challenge, "S256")

    for parameter in ("nonce", "state"):
        client = sso("1", change=lambda url, name=parameter: re.sub(rf"\b{name}=", f"{name}=other", url))
        assert (client.reply.status_code, user_of(client)) == (403, None), parameter
    way_back, stranger = provider.answer(Client().get("/login/sso/")["Location"], sub="1"), Client()
    assert ("did not begin in this browser" in stranger.get(way_back).text, user_of(stranger)) == (True, None)


def test_a_refusal_by_the_provider_shows_none_of_its_text(sso, provider):
    client = Client()
    page = client.get(provider.answer(client.get("/login/sso/?next=/runs/")["Location"], action="deny")).text
    assert ("did not let you in" in page, 'href="/login/sso/?next=%2Fruns%2F"' in page) == (True, True)
    assert "call 555" not in client.get("/login/sso/callback/?error=x&error_description=call+555").text


def test_such_a_user_has_no_password_no_own_role_and_no_lasting_token(sso):
    user = user_of(sso("1", groups=["it-ops"]))
    local_admin = users.create_user("admin", "admin", PASSWORD, ADMIN)
    for change in (
        lambda: users.set_password(user, PASSWORD, ADMIN),
        lambda: users.set_role(user, "viewer", ADMIN),
        lambda: users.set_active(local_admin, False, ADMIN),
    ):
        with pytest.raises(WrongState):
            change()
    assert tokens.stored(tokens.create(user, "", ADMIN)).expires_at <= timezone.now() + timedelta(days=30)
    with pytest.raises(Invalid, match="30 days"):
        tokens.create(user, "", ADMIN, timezone.now() + timedelta(days=31))
    users.set_active(user, False, ADMIN)
    client = sso("1")
    assert ("is deactivated" in client.reply.text, user_of(client)) == (True, None)


def test_doctor_checks_the_issuer_and_the_client(sso, configure, provider):
    def verdicts():
        return next((each.verdict, each.text) for each in checkup.findings() if each.subject == "sign-on")

    assert verdicts() == ("ok", f"{provider.url} answers.")
    configure(ORCHMON_OIDC_CLIENT_SECRET="wrong")
    assert verdicts() == ("FAULT", f"{provider.url} does not accept the client.")
    configure(ORCHMON_OIDC_ISSUER=f"{provider.url}/")
    assert (verdicts()[0], "does not match" in verdicts()[1]) == ("FAULT", True)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"ISSUER": "http://sso.invalid"}, "must start with https://"),
        ({"CLIENT_SECRET": ""}, "needs ORCHMON_OIDC_CLIENT_SECRET"),
        ({"ISSUER": ""}, "needs ORCHMON_OIDC_ISSUER"),
        ({"ROLES": "admin=it-ops"}, "GROUP=ROLE"),
        ({"SCOPES": "profile"}, "must include openid"),
    ],
)
def test_a_wrong_setting_is_named(configure, wrong, cause):
    given = {"ISSUER": "https://sso.invalid", "CLIENT_ID": "a", "CLIENT_SECRET": "b"} | wrong
    with pytest.raises(ImproperlyConfigured, match=cause):
        configure(**{f"ORCHMON_OIDC_{name}": value for name, value in given.items()})


def test_without_the_settings_there_is_no_way_in(db):
    assert "single sign-on" not in Client().get("/login/").text
    assert [Client().get(path).status_code for path in ("/login/sso/", "/login/sso/callback/")] == [404, 404]
