import re

import pytest
from django.test import Client

from console.accounts import tokens, users
from console.models import User
from orchestration.principal import Principal
from orchestration.refusals import Invalid, WrongState
from tests.pages.page_client import words

PASSWORD, NEW = "correct horse battery", "staple and another"


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_only_admins_manage_users(browser_of, role):
    client = browser_of(role)
    replies = [
        client.get("/users/"),
        client.post("/users/add/", {"name": "eve", "role": "admin"}),
        client.post(f"/users/{client.user.id}/role/", {"role": "admin", "version": role}),
        client.post(f"/users/{client.user.id}/password/", {"password": NEW}),
        client.post(f"/users/{client.user.id}/deactivate/"),
    ]
    assert ([reply.status_code for reply in replies], User.objects.get().role) == ([403] * 5, role)


def test_an_admins_changes_take_effect_and_go_on_record(browser_of):
    admin, ada = browser_of("admin"), Client()
    admin.post("/users/add/", {"name": "ada", "role": "viewer", "password": PASSWORD})
    assert ada.login(username="ada", password=PASSWORD)
    prefix = f"/users/{users.find('ada').id}"
    admin.post(f"{prefix}/role/", {"role": "admin", "version": "viewer"})
    assert ada.get("/users/").status_code == 200
    admin.post(f"{prefix}/password/", {"password": NEW})
    assert (ada.get("/users/").status_code, ada.login(username="ada", password=NEW)) == (302, True)
    admin.post(f"{prefix}/deactivate/")
    assert ada.get("/users/").status_code == 302
    page = words(admin.get("/audit/").text)
    for line in (
        "add user ada role viewer",
        "role viewer → became admin",
        "set_password user ada",
        "deactivate user ada",
    ):
        assert line in page


def test_a_role_is_one_group_and_leaves_other_groups_alone(browser_of):
    user = browser_of("viewer").user
    user.groups.create(name="admin")
    assert users.find("viewer").role == "viewer"
    users.set_role(user, "operator", Principal("test"))
    assert sorted(user.groups.values_list("name", flat=True)) == ["admin", "role:operator"]


def test_a_role_that_changed_since_the_dialog_opened_is_not_overwritten(browser_of):
    admin, user = browser_of("admin"), browser_of("operator").user
    reply = admin.post(f"/users/{user.id}/role/", {"role": "admin", "version": "viewer"})
    assert "the role operator since you looked" in reply.text
    assert users.find("operator").role == "operator"


def test_activating_a_user_again_revives_no_sign_in_and_no_token(browser_of):
    browser = browser_of("operator")
    secret = tokens.create(browser.user, "old", Principal("test"))
    users.set_active(browser.user, False, Principal("test"))
    users.set_active(browser.user, True, Principal("test"))
    assert (browser.get("/account/").status_code, tokens.user_of(secret)) == (302, None)
    assert browser.login(username="operator", password=PASSWORD)
    assert browser.get("/account/").status_code == 200


@pytest.mark.parametrize(
    ("name", "password", "cause"), [("Admin", PASSWORD, "already a user"), ("ada", "short", "too short")]
)
def test_a_refused_new_user_keeps_the_form(browser_of, name, password, cause):
    page = browser_of("admin").post("/users/add/", {"name": name, "role": "operator", "password": password}).text
    assert cause in page
    assert f'value="{name}"' in page
    assert '<option value="operator" selected>' in page


def test_reloading_after_making_a_token_makes_no_other(browser_of):
    browser = browser_of("viewer")
    form = {"name": "ci", "once": re.search(r'name="once" value="(.*?)"', browser.get("/account/").text)[1]}
    assert "Copy your new token" in browser.post("/account/tokens/", form).text
    assert "had been sent already" in browser.post("/account/tokens/", form, follow=True).text
    assert browser.user.tokens.count() == 1


def test_the_last_admin_stays(browser_of):
    admin = browser_of("admin")
    for change in ("role", "deactivate"):
        reply = admin.post(f"/users/{admin.user.id}/{change}/", {"role": "viewer", "version": "admin"})
        assert "is the only admin" in reply.text
    assert admin.get("/users/").status_code == 200


def test_changing_ones_password_needs_the_current_one(browser_of):
    client = browser_of("viewer")

    def change(current, again=NEW):
        return client.post(
            "/account/password/", {"old_password": current, "new_password1": NEW, "new_password2": again}, follow=True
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
