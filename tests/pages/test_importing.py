"""The Import page."""

import io
import re
import zipfile

from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from orchestration.models import Workflow
from tests.importers.js7_export import EXPORT
from tests.importers.support import js7_files
from tests.pages.page_client import words
from tests.pages.visitors import PHONE

URL = "/definitions/import/"
MARKUP = '<u id="injected">'
CRONTAB = {"text": "DB_PASSWORD=hunter22\r\n# Nightly\r\n30 2 * * * ./backup.sh\r\n", "timezone": "europe/berlin"}


def preview(page_client, fields, url=URL):
    """Returns the words, and the fields that Apply would send."""
    markup = page_client.client.post(url, fields).content.decode()
    digest = re.search(r'"apply": "(\w+)"', markup)
    return words(markup), fields | {"apply": digest[1]} if digest else None


def zipped_export():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in js7_files(EXPORT).items():
            archive.writestr(name, content)
    return data.getvalue()


def test_a_preview_stores_nothing_and_apply_stores_what_it_showed(page_client):
    text, fields = preview(page_client, CRONTAB | {"folder": "web1"})
    assert "Source # Nightly 30 2 * * * ./backup.sh Definition workflow: web1/backup" in text
    assert re.search(r"Next starts .* 02:30", text)
    assert "hunter22" not in text
    assert not Workflow.objects.exists()
    assert "has changed" in page_client.press(URL, fields | {"folder": "other"})
    assert page_client.press(URL, fields) == "/workflows/?folder=web1"
    assert [each.name for each in Workflow.objects.all()] == ["web1/backup"]


def test_a_stored_definition_is_replaced_only_on_request(page_client, orchestrator):
    orchestrator.apply("workflow: backup\njobs: {a: x}\nsteps: [a]")
    text, fields = preview(page_client, CRONTAB)
    assert "Replace 1 stored definition" in text
    assert "Tick the box" in page_client.press(URL, fields)
    orchestrator.apply("workflow: backup\njobs: {a: y}\nsteps: [a]")
    assert "has changed" in page_client.press(URL, fields | {"replace": "on"})
    assert page_client.press(URL, preview(page_client, CRONTAB)[1] | {"replace": "on"}) == "/workflows/"
    assert Workflow.objects.get().version.number == 3


def test_what_cannot_be_imported_says_why(page_client):
    assert preview(page_client, {"timezone": "UTC"}) == ("Paste a text, or choose a file.", None)
    assert "Time zone: 'CEST' is an abbreviation" in preview(page_client, CRONTAB | {"timezone": "CEST"})[0]
    text, fields = preview(page_client, {"text": "{\n["}, f"{URL}?kind=js7")
    assert ("not valid JSON" in text, "pasted.workflow.json:2" in text, fields) == (True, True, None)


def test_a_job_stream(page_client):
    options = {"timezone": "UTC", "start_of_day": "0500", "matching": "sameday", "date_format": "mdy"}
    stream = SimpleUploadedFile("streams.txt", 'SCHEDULE A#B ON EVERYDAY : A#C DOCOMMAND "é" END'.encode("utf-16"))
    text, _ = preview(page_client, options | {"uploads": stream, "encoding": "UTF-16"}, f"{URL}?kind=hcl")
    assert re.search(r"workflow: A/B.* é .*Next starts .* 05:00", text)


def test_the_files_can_be_downloaded(page_client):
    response = page_client.client.post(URL, CRONTAB | {"download": "on"})
    assert zipfile.ZipFile(io.BytesIO(response.getvalue())).namelist() == ["backup.yaml", "REPORT.md"]


def test_in_a_browser(visit, embedded):
    admin = visit(embedded, **PHONE)
    page = admin.open("/workflows/")
    page.get_by_role("link", name="Import").click()
    page.get_by_label("Paste it").fill(f"# {MARKUP}\n@reboot {'w' * 300} {MARKUP}")
    admin.press("Preview")
    expect(page.locator("#result")).to_contain_text(f"description: {MARKUP}")
    assert (admin.violations(), page.locator("#injected").count()) == ([], 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]

    page.get_by_role("link", name="JS7").click()
    page.get_by_label("Name of a pasted workflow").wait_for()
    upload = {"name": "export.zip", "mimeType": "application/zip", "buffer": zipped_export()}
    page.get_by_label("Or choose files").set_input_files(upload)
    admin.press("Preview")
    with page.expect_download():
        admin.press("Download the files")
    admin.press("Apply")
    expect(admin.toast).to_contain_text("Imported 7 workflows")
    expect(page.get_by_role("link", name="Bank/Close", exact=True)).to_be_visible()
