import json
from datetime import datetime

import pytest

from orchestration.models import Order, Run
from orchestration.queries import scanning


def test_an_order_shows_all_that_scripts_rely_on(api):
    order = api.post("/orders", {"workflow": "shop/idle", "order_date": "2026-12-31", "key": "k"}).json()
    expected = {
        "workflow": "shop/idle",
        "version": 1,
        "state": "running",
        "outcome": None,
        "parent": None,
        "key": "k",
        "children": [],
        "variables": {"region": "emea"},
        "jobs": [{"job": "first", "state": "ready"}],
        "order_date": "2026-12-31",
        "submitted_by": "admin",
        "priority": 50,
        "actions": ["suspend", "cancel", "priority"],
    }
    assert {name: order[name] for name in expected} == expected
    assert datetime.fromisoformat(order["submitted_at"]).utcoffset() is not None
    assert api.get(f"/orders/{order['id']}").json() == order


@pytest.mark.parametrize(
    ("written", "held"),
    [('"é"', "é"), ("7", "7"), ("1.10", "1.10"), ("true", "true"), ('["a", 2, false]', "a\n2\nfalse"), ("[]", "")],
)
def test_variables_are_held_as_text(api, written, held):
    body = f'\ufeff{{"workflow": "shop/idle", "variables": {{"region": {written}}}}}'
    assert api.post("/orders", body).json()["variables"] == {"region": held}


@pytest.mark.parametrize(
    ("given", "status", "cause"),
    [
        ({"workflow": "shop/idel"}, 404, "Did you mean 'shop/idle'?"),
        ({"workflow": "a\0"}, 422, "NUL"),
        ({"workflow": None}, 422, "workflow: Input should be a valid string"),
        ({"variable": {}}, 422, "unknown key 'variable'. Did you mean 'variables'?"),
        ({"variables": {"other": "x"}}, 422, "declares no variable 'other'"),
        ({"variables": {"region": "\0"}}, 422, "NUL"),
        ({"variables": {"region": None}}, 422, "variables: 'region' must be text"),
        ({"variables": {"region": [["a"]]}}, 422, "must be text"),
        ({"variables": {"region": ["a\nb"]}}, 422, "line break"),
        ({"variables": {"region": "x" * 5_000_001}}, 413, "the limit is 5,000,000"),
        ({"variables": {"region": "\ud800"}}, 422, "not JSON"),
        ({"start_at": "2027-01-01T00:00"}, 422, "timezone"),
        ({"start_at": "0001-01-01T00:00+10:00"}, 422, "out of range"),
        ({"order_date": "2027-02-30"}, 422, "order_date"),
        ({"at": "nowhere"}, 422, "nowhere"),
    ],
)
def test_a_bad_order_is_refused_with_its_cause(api, given, status, cause):
    found, message = api.refusal("/orders", {"workflow": "shop/idle"} | given)
    assert (found, cause in message, Order.objects.count()) == (status, True, 0), message


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"null", b"\xff", b"[" * 100_000, '{"a": 1}'.encode("utf-16")], ids=len
)
def test_a_body_that_is_no_json_object_is_refused(api, body):
    assert api.refusal("/orders", body)[0] == 422


def test_a_batch_is_all_or_none_and_has_a_limit(api):
    good, bad = {"workflow": "shop/idle"}, {"workflow": "shop/idle", "variables": {"x": 1}}
    assert "Order 2 of the batch" in api.refusal("/orders/batch", {"orders": [good, bad]})[1]
    assert api.refusal("/orders/batch", {"orders": [good] * 10_001})[0] == 413
    ids = api.post("/orders/batch", {"orders": [good] * 3}).json()["ids"]
    assert ids == list(Order.objects.order_by("id").values_list("id", flat=True))


def test_a_body_has_a_limit_on_values_but_none_on_commas_in_text(api):
    assert api.refusal("/orders", {"workflow": "shop/idle", "variables": {"region": [1] * 250_001}})[0] == 413
    assert api.post("/orders", {"workflow": "shop/idle", "variables": {"region": '",' * 250_001}}).status_code == 200


def test_a_client_that_sends_too_much_can_read_why(embedded):
    status, reply = embedded.call("/definitions", "#" * 20_000_000)
    assert (status, "16 MB" in reply["errors"][0]["message"]) == (413, True)


def test_an_oversized_or_chunked_body_is_refused_unread(api):
    assert api.client.post("/api/v1/orders", CONTENT_LENGTH=str(2**40)).status_code == 413
    chunked = {"CONTENT_LENGTH": "", "HTTP_TRANSFER_ENCODING": "chunked"}
    assert api.client.post("/api/v1/orders/1/cancel", **chunked).status_code == 411


def test_a_cursor_holds_its_place_while_orders_arrive(api, order_of):
    ids, seen, page = order_of("shop/idle", 6), [], {"next": None}
    for _ in range(3):
        page = api.get("/orders", limit=2, **({"cursor": page["next"]} if page["next"] else {})).json()
        seen += [each["id"] for each in page["items"]]
        order_of("shop/idle")
    assert (seen, page["next"]) == (ids[::-1], None)


def test_lists_and_counts_take_a_name_a_glob_and_a_state(api, order_of):
    idle, broken, _ = order_of("shop/idle"), order_of("shop/broken", 2), order_of("nightly")

    def listed(**query):
        return sorted(each["id"] for each in api.get("/orders", **query).json()["items"])

    assert (listed(workflow="shop/idle"), listed(workflow="shop/*"), listed(state="failed")) == (
        idle,
        idle + broken,
        broken,
    )
    assert api.get("/orders/counts", workflow="shop/*").json()["running"] == 1
    assert api.get("/orders/counts", state="failed").json() == {"failed": 2}


def test_runs_meet_every_filter_given(api, order_of):
    (early,), (late,), _ = order_of("shop/idle"), order_of("nightly"), order_of("shop/broken")
    between = api.get(f"/orders/{late}/runs").json()["items"][0]["created_at"]

    def orders(**query):
        return [each["order"] for each in api.get("/runs", **query).json()["items"]]

    assert (orders(since=between), orders(until=between), orders(since="2099-01-01T00:00Z")) == ([late], [early], [])
    assert orders(state="ready", workflow="shop/*", job="first") == orders(order=early, state="ready") == [early]
    assert orders(state="ready", workflow="shop/*", job="a") == orders(state="succ", order=late) == []
    assert orders(workflow="none/*") == []


@pytest.mark.parametrize("path", ["/orders", "/runs", "/errors", "/errors/groups", "/workflows"])
def test_a_list_costs_the_same_queries_at_any_length(api, order_of, django_assert_max_num_queries, path):
    order_of("shop/idle", 30), order_of("shop/broken", 30), api.get(path)
    with django_assert_max_num_queries(3):  # These read the token, the ids of the page, and its rows.
        assert api.get(path).json()["items"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        *((f"/orders?{query}", 422) for query in ("limit=0", "limit=1001", "cursor=x", "state=odd", "workflow=%00")),
        (f"/orders?cursor={2**70}", 422),
        ("/orders?stat=failed", 422),
        ("/orders?workflow=nighty", 404),
        ("/errors?workflow=nighty", 404),
        (f"/orders/{2**70}", 404),
        (f"/runs/{2**70}/log", 404),
        ("/orders/9/events", 404),
        ("/orders/9/runs", 404),
        ("/orders/9/cancel", 405),
        ("/nothing", 404),
    ],
)
def test_a_bad_question_is_refused_as_json(api, path, status):
    reply = api.get(path)
    assert (reply.status_code, bool(reply.json()["errors"][0]["message"])) == (status, True)


def test_actions_need_no_body_and_go_into_the_history(api, order_of):
    (number,) = order_of("shop/idle")
    assert api.post(f"/orders/{number}/suspend").json()["state"] == "suspended"
    assert api.refusal(f"/orders/{number}/suspend")[0] == 409
    assert api.post(f"/orders/{number}/resume/preview", {"at": "second"}).json()["steps"] == ["second"]
    assert api.post(f"/orders/{number}/resume", {"variables": {"region": 5}}).json()["variables"] == {"region": "5"}
    assert api.post(f"/orders/{number}/cancel", {"reason": "no need"}).json()["outcome"] == "failed"
    assert api.post(f"/orders/{number}/resubmit", {"at": "second"}).json()["jobs"][0]["job"] == "second"
    events = api.get(f"/orders/{number}/events").json()["items"]
    assert [each["actor"] for each in events if "no need" in each["message"]] == ["admin"]
    assert api.get(f"/orders/{number}/events", limit=1, cursor=1).json() == {"items": events[1:2], "next": "2"}


@pytest.mark.parametrize("action", ["resume", "suspend", "cancel", "resubmit", "resume/preview"])
def test_an_action_on_no_order_is_not_found(api, action):
    assert api.refusal(f"/orders/{2**70}/{action}")[0] == 404


def test_a_bulk_action_says_what_it_skipped(api, order_of):
    (idle,), broken = order_of("shop/idle"), order_of("shop/broken", 2)
    receipt = api.post("/orders/resume", {"ids": [idle, *broken, 99_999], "skip": True}).json()
    assert (receipt["changed"], [each["id"] for each in receipt["skipped"]]) == (broken, [idle, 99_999])
    assert api.post("/orders/suspend", {"ids": broken}).json()["changed"] == broken
    assert api.post("/orders/cancel", {"ids": broken}).json() == {"changed": broken, "skipped": []}


def test_a_real_run_is_listed_read_rerun_and_confirmed(flow):
    order = flow.start(["A", "B"], {"A": flow.job("A", 3, then="echo out; echo 'no disk' >&2")}).reaches("failed")
    (first,) = flow.system.items(f"/runs?workflow={flow.name}&state=abend&job=A&since=2020-01-01T00:00Z")
    assert (first["return_code"], first["workstation"], first["text"]) == (3, "local", "no disk")
    assert sorted(order.log().splitlines()) == ["no disk", "out"]
    assert [(each["run"], each["stack"]) for each in flow.errors()] == [(first["id"], ["no disk"])]
    flow.system.api(f"/runs/{first['id']}/rerun", "")
    confirmed = flow.system.api(f"/runs/{order.reaches('failed').runs()[1]['id']}/confirm", {})
    assert (confirmed["state"], confirmed["confirmed_from"], confirmed["confirmed_by"]) == ("succ", "abend", "admin")
    assert (order.rest(), flow.ran) == ("finished successful", "AAB")


def test_filters_that_rarely_meet_give_all_their_runs_in_one_page(api, order_of, orchmon, monkeypatch):
    monkeypatch.setattr(scanning, "FIRST_DEPTH", 3)
    order_of("shop/idle", 16)
    ids = list(Run.objects.order_by("id").values_list("id", flat=True))
    Run.objects.filter(id__in=ids[2::2]).update(job="second", workstation="far")
    Run.objects.filter(id__in=ids[:2]).update(workstation="far")
    page = api.get("/runs", job="first", workstation="far").json()
    assert ([run["id"] for run in page["items"]], page["next"]) == (ids[1::-1], None)
    listed = orchmon("runs", "--job", "first", "--workstation", "far", "--json").stdout
    assert [run["id"] for run in json.loads(listed)] == ids[1::-1]
