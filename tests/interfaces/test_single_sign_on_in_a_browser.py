from playwright.sync_api import expect

from tests.interfaces.test_in_a_browser import assert_accessible, sign_in
from tests.support.provider import Provider
from tests.support.system import System


def test_people_sign_in_at_the_provider_and_locally_when_it_is_down(browser, tmp_path):
    system = System(tmp_path, ORCHMON_OIDC_ROLES="night=operator")
    with Provider() as provider, browser.new_context(base_url=system.url) as context:
        system.env |= provider.register(system.url)
        provider.set_user("4711", preferred_username="ann", groups=["night"])
        page, asked = context.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        with system:
            page.goto("/account/")
            assert_accessible(page)
            page.get_by_role("link", name="Sign in with single sign-on").click()
            page.fill("[name=sub]", "4711")
            page.get_by_role("button", name="Authorize").click()
            expect(page.locator(".heading")).to_have_text("sso:annoperator", timeout=30_000)
            page.get_by_label("The new token's name").fill("laptop")
            page.get_by_role("button", name="Make a token").click()
            (token,) = system.call("/tokens", token=page.locator("#new-token").inner_text())[1]["items"]
            assert (token["user"], bool(token["expires_at"])) == ("sso:ann", True)
            assert_accessible(page)

            context.clear_cookies()
            provider.stop()
            page.goto("/account/")
            page.get_by_role("link", name="Sign in with single sign-on").click()
            expect(page.get_by_role("alert")).to_contain_text("Local accounts still work", timeout=30_000)
            sign_in(page, system.password)
            expect(page.locator(".heading")).to_have_text("adminadmin", timeout=30_000)
    assert [url for url in asked if not url.startswith((system.url, provider.url, "data:"))] == []
