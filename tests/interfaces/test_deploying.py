"""Deploying from files, through the command and the API of a running installation."""

from tests.operations.test_deploying import workflow


def test_a_corrected_name_is_noticed_checked_renamed_and_pruned(system, tmp_path):
    def apply(*options):
        done = system.command("apply", tmp_path, *options, check=False)
        return done.returncode, done.stdout + done.stderr

    (tmp_path / "a.yaml").write_text(workflow("pay/tpyo"))
    (tmp_path / "b.yaml").write_text(workflow("pay/gone"))
    apply()
    (tmp_path / "a.yaml").write_text(workflow("pay/typo"))
    (tmp_path / "b.yaml").unlink()
    code, output = apply("--dry-run")
    assert (code, "a.yaml no longer holds the workflow pay/tpyo" in output) == (0, True)
    assert "add 'renamed_from: pay/tpyo' to its successor. To remove it, add --prune pay/tpyo" in output

    (tmp_path / "a.yaml").write_text(workflow("pay/typo", "renamed_from: pay/tpyo"))
    differences = "workflow pay/typo: still stored as pay/tpyo\nworkflow pay/gone: stored, but not in the files\n"
    assert apply("--check") == (1, f"{differences}2 differences.\n")
    changes = "workflow pay/typo: version 2, renamed from pay/tpyo\nworkflow pay/gone: removed\n"
    assert apply("--prune", "pay/*") == (0, changes)
    assert [each["name"] for each in system.items("/workflows?workflow=pay/*&removed=true")] == ["pay/gone"]

    system.api("/workflows/disable", {"workflow": "pay/typo"})
    assert apply("--check") == (0, "workflow pay/typo: disabled (by admin)\nThe stored definitions match the files.\n")


def test_the_api_names_and_prunes_what_a_file_no_longer_holds(system):
    system.api("/definitions?file=a.yaml", workflow("api/old"))
    old = [{"kind": "workflow", "name": "api/old"}]
    assert system.api("/definitions?file=a.yaml", workflow("api/new"))["left_behind"] == old
    assert system.api("/definitions?prune=api/*", workflow("api/new"))["removed"] == old
    assert [each["name"] for each in system.items("/workflows?workflow=api/*")] == ["api/new"]


def test_mistaken_submissions_are_refused(system):
    system.apply(workflow("w", "variables: {file: a}"))
    system.api("/orders", {"workflow": "w", "key": "k"})
    assert system.call("/orders", {"workflow": "w", "key": "k", "variables": {"file": "b"}})[0] == 409
    assert system.call("/orders", {"workflow": "w", "start_at": "2020-01-01T00:00Z"})[0] == 422
    assert system.command("submit", "w", "--start-at", "2131-05-01", check=False).returncode == 2
    assert len(system.items("/orders?workflow=w")) == 1
