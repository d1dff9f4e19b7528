import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


@pytest.fixture
def page(browser, system):
    with browser.new_context(base_url=system.url) as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda message: complaints.append(message.text) if message.type == "error" else None)
        page.on("request", lambda it: None if it.url.startswith((system.url, "data:")) else complaints.append(it.url))
        yield page
        assert complaints == []


def sign_in(page, password):
    page.fill("[name=username]", "admin")
    page.fill("[name=password]", password)
    page.get_by_role("button", name="Sign in").click()


def assert_accessible(page):
    found = Axe().run(page, options={"preload": False})
    assert found.violations_count == 0, found.generate_report()


def test_an_admin_signs_in_makes_a_token_and_revokes_it(page, system):
    page.goto("/account/")
    assert_accessible(page)
    sign_in(page, system.password)
    page.get_by_label("The new token's name").fill("from the browser")
    page.get_by_role("button", name="Make a token").click()
    token = page.locator("#new-token").inner_text()
    assert system.call("/orders", token=token)[0] == 200
    assert_accessible(page)
    page.goto("/users/")
    assert_accessible(page)
    page.get_by_role("button", name="Revoke from the browser").click()
    expect(page.locator("#dialog")).to_contain_text(f"from the browser (…{token[-4:]})", timeout=30_000)
    assert system.call("/orders", token=token)[0] == 200
    page.get_by_role("button", name="Revoke", exact=True).click()
    expect(page.get_by_text("The token is revoked.")).to_be_visible(timeout=30_000)
    assert system.call("/orders", token=token)[0] == 401


def test_the_api_reference_works_under_the_content_policy(page, system):
    page.goto("/api/")
    sign_in(page, system.password)
    page.get_by_text("Submit Batch", exact=True).click()
    expect(page.get_by_text("All or none.")).to_be_visible(timeout=30_000)
