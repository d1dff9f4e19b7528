import jsonschema
import pytest

from orchestration.models import Version

SMALL = "workflow: small\njobs: {a: 'true'}\nsteps: [a]\n"


def test_applying_twice_makes_one_version_that_exports_as_written(api):
    replies = [api.post("/definitions", SMALL).json() for _ in range(2)]
    applied = {"kind": "workflow", "name": "small", "version": 1, "renamed_from": None, "notes": []}
    assert replies == [{"applied": [applied], "removed": [], "left_behind": []}] * 2
    assert api.get("/definitions/export", name="small").text == SMALL


def test_a_dry_run_shows_changes_and_starts_and_stores_nothing(api):
    api.post("/definitions", SMALL)
    scheduled = SMALL + "schedule: {cron: '0 9 * * *', timezone: Asia/Tokyo}"
    (seen,) = api.post("/definitions?dry_run=true", scheduled).json()["applied"]
    assert seen["difference"][-1].startswith("+schedule")
    assert [start["at"][10:] for start in seen["next_starts"]] == ["T09:00:00+09:00"] * 3
    assert "Did you mean 'dry_run'?" in api.refusal("/definitions?dryrun=true", scheduled)[1]
    assert Version.objects.filter(name="small").count() == 1


def test_faults_come_with_their_lines(api):
    reply = api.post("/definitions", SMALL.replace("[a]", "[b]"))
    assert (reply.status_code, [each["line"] for each in reply.json()["errors"]]) == (422, [3])
    assert api.refusal("/definitions", SMALL + "#" * 5 * 2**20)[0] == 413


def test_workflows_show_their_next_start_in_its_zone(api):
    (nightly,) = api.get("/workflows", workflow="night*").json()["items"]
    (start,) = nightly["next_starts"]
    assert (nightly["description"], start["at"][10:], start["timezone"]) == ("123", "T02:30:00+05:30", "Asia/Kolkata")


def test_a_workflow_is_disabled_enabled_and_removed(api):
    named = {"workflow": "nightly"}
    api.post("/workflows/disable", named | {"reason": "upgrade"})
    assert api.refusal("/orders", named) == (409, "The workflow nightly is disabled (by admin: upgrade).")
    api.post("/workflows/enable", named)
    assert api.post("/orders", named).status_code == 200
    api.post("/definitions/remove", {"name": "nightly"})
    assert (api.refusal("/orders", named)[0], api.get("/workflows", workflow="nightly").json()["items"]) == (404, [])


def test_a_rule_is_paused_and_unpaused(api):
    for action, paused in (("pause", True), ("unpause", False)):
        api.post(f"/rules/{action}", {"rule": "paper"})
        (rule,) = api.get("/rules").json()["items"]
        assert (rule["paused"], rule["match"]) == (paused, {"text": "paper"})


def test_the_schema_tells_good_from_bad(api):
    schema = api.get("/definitions/schema").json()
    jsonschema.validate({"workflow": "a", "jobs": {"a": "true"}, "steps": ["a"]}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"workflow": "a", "jbs": {}}, schema)


def test_errors_are_grouped_and_restarted_once(api, order_of):
    first, second = order_of("shop/broken", 2)
    (group,) = api.get("/errors/groups").json()["items"]
    entries = api.get("/errors", signature=group["signature"], phase="workflow").json()["items"]
    assert (group["count"], [each["order"] for each in entries]) == (2, [first, second])
    reply = api.post("/errors/restart", f"\ufeff{first}\r\n\r\n {first} \r\nid\r\n").json()
    assert reply == {"restarted": [first], "ignored": ["id"]}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_files_in_another_encoding_are_refused_by_name(api, encoding):
    for path in ("/definitions", "/errors/restart"):
        status, message = api.refusal(path, "# é\n1\n".encode(encoding))
        assert (status, "UTF-8" in message) == (422, True)
