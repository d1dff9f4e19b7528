import pytest
from django.test import Client

from console.accounts import tokens, users
from console.models import User
from orchestration.principal import Principal
from orchestration.refusals import Invalid, WrongState

PASSWORD, NEW = "correct horse battery", "staple and another"


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_only_admins_manage_users(browser_of, role):
    client = browser_of(role)
    replies = [
        client.get("/users/"),
        client.post("/users/add/", {"name": "eve", "role": "admin"}),
        client.post(f"/users/{client.user.id}/", {"role": "admin"}),
    ]
    assert ([reply.status_code for reply in replies], User.objects.get().role) == ([403] * 3, role)


def test_an_admins_changes_take_effect_and_go_on_record(browser_of):
    admin, ada = browser_of("admin"), Client()
    admin.post("/users/add/", {"name": "ada", "role": "viewer", "password": PASSWORD})
    assert ada.login(username="ada", password=PASSWORD)
    change = f"/users/{users.find('ada').id}/"
    admin.post(change, {"role": "admin"})
    assert ada.get("/users/").status_code == 200
    admin.post(change, {"password": NEW})
    assert (ada.get("/users/").status_code, ada.login(username="ada", password=NEW)) == (302, True)
    page = admin.post(change, {"active": "no"}, follow=True).text
    assert ada.get("/users/").status_code == 302
    for line in ("Added, with the role viewer.", "from viewer to admin.", "Password changed.", "Deactivated."):
        assert line in page


def test_the_last_admin_stays(browser_of):
    admin = browser_of("admin")
    for change in ({"role": "viewer"}, {"active": "no"}):
        assert "is the only admin" in admin.post(f"/users/{admin.user.id}/", change, follow=True).text


def test_changing_ones_password_needs_the_current_one(browser_of):
    client = browser_of("viewer")

    def change(current, again=NEW):
        return client.post(
            "/account/password/", {"current": current, "password": NEW, "again": again}, follow=True
        ).text

    assert "current password is wrong" in change("guess")
    assert "passwords differ" in change(PASSWORD, again="other")
    assert "password is changed" in change(PASSWORD)
    assert users.find("viewer").check_password(NEW)


def test_a_token_shows_once_and_only_its_owner_or_an_admin_revokes_it(browser_of):
    owner, colleague, admin = browser_of("viewer"), browser_of("operator"), browser_of("admin")
    secret = owner.post("/account/tokens/", {"name": "<b>ci</b>"}).context["new_token"]
    page, revoke = owner.get("/account/").text, f"/account/tokens/{owner.user.tokens.get().id}/revoke/"
    assert (secret in page, "<b>ci" in page, "&lt;b&gt;ci" in page) == (False, False, True)
    assert (colleague.get(revoke).status_code, owner.get(revoke).status_code) == (404, 200)
    colleague.post(revoke)
    assert tokens.user_of(secret) == owner.user
    admin.post(revoke)
    assert tokens.user_of(secret) is None


@pytest.mark.parametrize(
    ("name", "role", "password"),
    [("", "viewer", None), ("a (command line)", "viewer", None), ("a" * 151, "viewer", None), ("a", "root", None)]
    + [("a", "viewer", weak) for weak in ("", "short", "password123")],
)
def test_a_bad_user_is_refused(db, name, role, password):
    with pytest.raises(Invalid):
        users.create_user(name, role, password, Principal("test"))


def test_the_first_admin_is_made_once_and_names_differ_by_more_than_case(db):
    password = users.ensure_admin()
    assert (users.find("admin").check_password(password), users.ensure_admin()) == (True, None)
    with pytest.raises(WrongState):
        users.create_user("Admin", "viewer", None, Principal("test"))
