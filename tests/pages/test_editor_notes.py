"""The editor explains a change in behaviour that the text does not show."""

from orchestration.models import Version

SOURCE = "workflow: old\njobs: {a: 'true'}\nsteps: [a]\n"


def test_the_editor_says_that_the_shell_changes(page_client, orchestrator):
    orchestrator.apply(SOURCE + "shell: sh -e\n")
    Version.objects.filter(name="old").update(source=SOURCE)  # The upgrade from 0.1.0 leaves a version like this.
    form = page_client.open("/definitions/edit/?name=old") | {"source": SOURCE}
    verdict = page_client.press("/definitions/edit/", form | {"check": "on"})
    assert ("will be saved as version 2" in verdict, "add: shell: sh -e" in verdict) == (True, True)
    assert "add: shell: sh -e" in page_client.text(page_client.press("/definitions/edit/", form))
