"""The editor and the list of workflows, without a browser."""

import pytest

from orchestration.models import Version, Workflow
from orchestration.operations import definitions
from orchestration.principal import Principal

SOURCE = "workflow: w\njobs: {a: {run: 'true'}}\nsteps: [a]\n"
RENAMED = SOURCE.replace("workflow: w", "workflow: x")
EDIT = "/definitions/edit/"


@pytest.fixture
def opened(page_client, orchestrator):
    orchestrator.apply(SOURCE)
    return page_client.open(f"{EDIT}?name=w")


def in_force():
    return sorted(Workflow.objects.filter(retired=False).values_list("name", flat=True))


@pytest.mark.parametrize("theirs", [SOURCE + "# why", SOURCE.replace("'true'", "'true', mail: {to: a@example.com}")])
@pytest.mark.parametrize("mine", [SOURCE + "# mine", RENAMED])
def test_a_change_to_mail_or_comments_is_not_overwritten(page_client, orchestrator, opened, theirs, mine):
    orchestrator.apply(theirs)
    assert "tester has stored version 2 of w" in page_client.press(EDIT, opened | {"source": mine})
    assert (Version.objects.latest("id").source, in_force()) == (theirs, ["w"])


@pytest.mark.parametrize("mine", [SOURCE, RENAMED])
def test_a_removal_is_not_undone(page_client, opened, mine):
    definitions.remove("w", Principal("tester"))
    assert "w was removed" in page_client.press(EDIT, opened | {"source": mine})
    assert in_force() == []


def test_a_corrected_name_renames_once(page_client, opened):
    form, workflow = opened | {"source": RENAMED}, Workflow.objects.get()
    assert "Save renames w to x" in page_client.press(EDIT, form | {"check": "on"})
    assert [page_client.press(EDIT, form) for _ in range(2)] == ["/workflows/x/"] * 2
    stored = Workflow.objects.values_list("id", "name", "version__number", "version__from_console")
    assert list(stored) == [(workflow.id, "x", 2, True)]


def test_another_name_can_be_saved_as_a_copy(page_client, opened):
    page_client.press(EDIT, opened | {"source": RENAMED, "copy": "on"})
    assert in_force() == ["w", "x"]


def test_a_name_that_is_in_use_is_refused(page_client, orchestrator, opened):
    orchestrator.apply(RENAMED + "# theirs")
    assert "Choose another name" in page_client.press(EDIT, opened | {"source": RENAMED})
    assert in_force() == ["w", "x"]


def test_one_fault_is_counted_once(page_client, opened):
    assert page_client.press(EDIT, opened | {"source": SOURCE + "colour: red"}).startswith("Not saved: 1 fault to mend")


def test_the_editor_links_to_the_keys_of_the_language(page_client):
    assert 'href="/definitions/reference/"' in page_client.html(EDIT)
    assert "grace The time between TERM and KILL." in page_client.text("/definitions/reference/")


def test_a_removed_workflow_can_be_found(page_client, opened):
    definitions.remove("w", Principal("tester"))
    assert "Removed 1" in page_client.text("/workflows/")
    found = [page_client.rows(f"/workflows/{query}") for query in ("", "?removed=on", "?q=w")]
    assert found == [[], *[[Workflow.objects.get().id]] * 2]
