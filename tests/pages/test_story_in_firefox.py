"""The story of `test_story.py` in Firefox, and the forms that depend on how a browser behaves."""

import pytest
from selenium.common import ElementNotInteractableException, StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.conftest import needing
from tests.support.firefox import firefox
from tests.support.waiting import PATIENCE


class FirefoxUser:
    def __init__(self, driver):
        self.driver = driver
        passing = StaleElementReferenceException, ElementNotInteractableException
        self.until = WebDriverWait(driver, PATIENCE, 0.05, passing).until

    def find(self, selector, text=""):
        """Waits for a visible element with this text, on a page whose scripts have run."""

        def found(driver):
            is_loaded = driver.execute_script("return document.readyState") == "complete"
            elements = driver.find_elements(By.CSS_SELECTOR, selector) if is_loaded else []
            return next((each for each in elements if each.is_displayed() and text in each.text), None)

        return self.until(found, f"{selector} with {text!r}")


@pytest.fixture
def user():
    with needing(firefox) as driver:
        yield FirefoxUser(driver)


def test_an_operator_resumes_the_demos_failure_and_an_admin_edits_its_workflow(new_system, user):
    system, find = new_system("--demo"), user.find
    user.driver.get(system.url)
    find("[name=username]").send_keys("admin")
    find("[name=password]").send_keys(system.password, Keys.ENTER)

    row = find("tr[data-row]", "Exit 3 after 3 runs: unable to extend table LEDGER")
    row.find_element(By.TAG_NAME, "a").click()
    find("#story", "load ended with exit 3, and its 2 reruns are used up.")
    find("a", "Open the log").click()
    find("#log .err", "tablespace USERS is full")
    user.driver.back()

    find("button", "Resume at load…").click()
    find("#dialog", "goes on from its checkpoint 3")
    find("#dialog [name=reason]").send_keys("added a data file")
    find("#dialog button", "Resume order").click()
    find("#story", "Finished successfully.")
    assert "Resumed: “added a data file”" in find("#history").text
    assert "SUCC" in find("[data-step=archive]").text

    (stored,) = [each for each in system.items("/workflows") if each["name"] == "finance/nightly-close"]
    next_version = stored["version"] + 1  # On a slow machine, the demo stores its night more than once.
    user.driver.get(f"{system.url}/definitions/edit/?name=finance/nightly-close")
    find("#source").send_keys("# mine\n")
    find("#verdict", f"will be saved as version {next_version}")
    find("nav a", "Workflows").click()
    find("#workflows")
    system.apply("# theirs\n" + system.api("/definitions/export?name=finance/nightly-close"))
    user.driver.back()
    assert "# mine" in find("#source").get_property("value")
    find("button", "Save").click()
    assert f"has stored version {next_version}" in find("#verdict", "Not saved").text
