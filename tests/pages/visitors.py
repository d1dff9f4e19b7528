"""A signed-in user in Chromium."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.waiting import PATIENCE

PASSWORD = "a long enough password"
PHONE = {"viewport": {"width": 375, "height": 720}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=PATIENCE * 1000)


def press(place, name):
    """A new page shows its buttons before its scripts have run, and a click would then do nothing."""
    button = place.get_by_role("button", name=name, exact=True)
    button.wait_for()
    button.page.wait_for_load_state()
    button.click()


class BrowserUser:
    """`name` is admin, or a role, for which a user is made."""

    def __init__(self, browser, system, name, **options):
        self.system, self.name, self.complaints = system, name, []
        # Signing in takes a while, so it is done once for each installation.
        self.sessions = vars(system).setdefault("sessions", {})
        options = {"viewport": {"width": 1440, "height": 900}, "storage_state": self.sessions.get(name)} | options
        self.context = browser.new_context(base_url=system.url, **options)
        self.context.set_default_timeout(PATIENCE * 1000)
        self.page = self.context.new_page()
        self.page.on("console", lambda line: line.type == "error" and self.complaints.append(line.text))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("request", self._note_foreign_request)
        self.dialog, self.toast = self.page.locator("#dialog"), self.page.locator(".toast")

    def __enter__(self):
        if self.name not in self.sessions:
            if self.name != "admin":
                self.system.command("user", "add", self.name, "--role", self.name, "--password-stdin", stdin=PASSWORD)
            self.page.goto("/login/")
            self.sign_in()
            self.page.wait_for_url("/")
            self.sessions[self.name] = self.context.storage_state()
        return self

    def __exit__(self, *_):
        complaints = list(self.complaints)
        self.context.close()
        assert complaints == []

    def _note_foreign_request(self, request):
        if not request.url.startswith((self.system.url, "data:")):
            self.complaints.append(f"asked for {request.url}")

    def sign_in(self):
        self.page.fill("[name=username]", self.name)
        self.page.fill("[name=password]", self.system.password if self.name == "admin" else PASSWORD)
        self.page.keyboard.press("Enter")

    def open(self, url):
        self.page.goto(url)
        return self.page

    def row(self, order):
        return self.page.locator(f"#order-{getattr(order, 'id', order)}")

    def press(self, name, within=None):
        press(within or self.page, name)

    def await_refresh(self):
        """Asks for the page again, and returns once the answer is in place."""
        self.page.evaluate(
            """() => new Promise((resolve) => {
                document.getElementById("page").addEventListener("htmx:afterSettle", resolve, { once: true });
                htmx.trigger("#poller", "refresh");
            }).then(() => {})"""
        )

    def violations(self):
        found = Axe().run(self.page).response["violations"]
        return [(each["id"], each["nodes"][0]["html"]) for each in found]
