"""The console behind the nginx configuration in deploy/, at the root of its host and below a path."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from signal import SIGTERM

import pytest
from playwright.sync_api import expect

from tests.conftest import needing
from tests.pages.visitors import press
from tests.support.mail import Mailbox, make_certificate, text_of
from tests.support.servers import Server, program
from tests.support.system import System
from tests.support.waiting import PATIENCE, answers, free_port, until

SHIPPED = Path(__file__).parents[2] / "deploy/nginx.conf"
OUTPUT = '<a href="/orders/">'
ALL_URLS = """[...document.querySelectorAll("*")].flatMap((element) => [...element.attributes])
    .map((attribute) => attribute.value).filter((value) => /^\\/[a-z?]|^\\/$/.test(value))"""


class Nginx(Server):
    stop_signal = SIGTERM

    def __init__(self, port, upstream_port, prefix):
        self.program, self.port = program("nginx", "/usr/sbin"), port
        self.folder = Path(tempfile.mkdtemp(prefix="nginx-"))
        shutil.copy(make_certificate(self.folder), self.folder / "key.pem")  # That file holds the key too.
        server = (
            SHIPPED.read_text()
            .replace("listen 443", f"listen 127.0.0.1:{port}")
            .replace("/etc/orchmon", str(self.folder))
            .replace(":8000", f":{upstream_port}")
            .replace("location / ", f"location {prefix or '/'} ")
        )
        folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {server} }}"
        )

    def start(self):
        self.process = subprocess.Popen([self.program, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"])
        until(lambda: answers(self.port), "nginx")


@pytest.fixture
def mailbox():
    with Mailbox() as running:
        yield running


@pytest.mark.parametrize("prefix", ["", "/ops/jobs"])
def test_the_console_works_behind_nginx_and_stays_below_its_path(browser, mailbox, tmp_path, prefix):
    port = free_port()
    base = f"https://127.0.0.1:{port}{prefix}"
    system = System(tmp_path, ORCHMON_BASE_URL=f"{base}/", ORCHMON_SMTP_URL=mailbox.url)
    definition = f"workflow: w\njobs:\n  a: echo '{OUTPUT}' >&2; exit 1\nsteps: [a]"
    system.command("apply", "-", stdin=f"{definition}\n---\nnotifications: general\nmail: {{to: ops@example.com}}")
    system.command("submit", "w")
    problems = []
    try:
        system.start_up()
        with (
            needing(lambda: Nginx(port, system.port, prefix)),
            browser.new_context(ignore_https_errors=True) as context,
        ):
            context.set_default_timeout(PATIENCE * 1000)
            context.on("response", lambda reply: reply.status >= 400 and problems.append((reply.status, reply.url)))
            page = context.new_page()

            page.goto(f"{base}/errors/")
            page.fill("[name=username]", "admin")
            page.fill("[name=password]", system.password)
            page.keyboard.press("Enter")
            page.wait_for_url(f"{base}/errors/")
            (session,) = (cookie for cookie in context.cookies() if cookie["name"].endswith("session"))
            assert (session["path"], session["secure"]) == (prefix or "/", True)
            expect(page.get_by_text(OUTPUT).first).to_be_visible()  # A job's output is not rewritten.

            for path in [
                "",
                "/orders/1/",
                "/runs/1/",
                "/workflows/",
                "/notifications/",
                "/definitions/edit/",
                "/workflows/w/",
            ]:
                page.goto(base + path)
                assert [url for url in page.evaluate(ALL_URLS) if not url.startswith(f"{prefix}/")] == [], path
            expect(page.locator("nav [aria-current]").first).to_contain_text("Workflows")
            press(page, "Submit…")
            press(page.locator("#dialog"), "Submit order")
            page.wait_for_url(f"{base}/orders/2/")

            page.goto(f"{base}/definitions/edit/?name=w")
            system.command("apply", "-", stdin=f"{definition}\n# theirs")
            page.fill("#source", f"{definition}\n# mine")
            expect(page.locator("#verdict")).to_contain_text("+# theirs")
            press(page, "Save")
            expect(page.locator("#verdict")).to_contain_text("Not saved")
            press(page, "Save over version 2")
            page.wait_for_url(f"{base}/workflows/w/")
            assert system.command("export", "w").stdout.endswith("# mine\n")

            paths = context.request.get(f"{base}/api/v1/openapi.json").json()["paths"]
            assert f"{prefix}/api/v1/orders" in paths
            # By itself nginx refuses a body above 1 MB.
            token = system.command("token", "create", "admin").stdout.strip()
            large = f"{definition}\n" + f"# {'x' * 97}\n" * 15_000
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "text/plain"}
            assert context.request.post(f"{base}/api/v1/definitions", data=large, headers=headers).status == 200
            mail = until(lambda: mailbox.to("ops@example.com"), "the failure's mail")[0]
            assert f"{base}/orders/1/" in text_of(mail)
    finally:
        system.stop(system.up)
    assert problems == []


@pytest.mark.parametrize(("path", "cause"), [("/orders", "may not begin with /orders"), ("/a b", "a path like /jobs")])
def test_a_path_that_cannot_work_is_refused(tmp_path, path, cause):
    system = System(tmp_path, ORCHMON_BASE_URL=f"https://example.com{path}")
    refused = system.command("up", "--port", 0, check=False)
    assert (refused.returncode, cause in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)
