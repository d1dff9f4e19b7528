"""Each action of the registry is tried by each role and in each way, and its effect is checked."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

import pytest
from click.testing import CliRunner
from django.test import Client

from console.accounts import tokens
from console.cli import cli
from console.models import User
from orchestration import language
from orchestration.db import time
from orchestration.models import (
    AuditRecord,
    ErrorEntry,
    Hold,
    Order,
    Rule,
    Run,
    Version,
    Workflow,
    Workstation,
)
from orchestration.operations import definitions, holds, orders, rules, workflows, workstations
from orchestration.operations.actions import ACTIONS, Target, find_action
from orchestration.operations.actions.perform import perform
from orchestration.operations.holds import HoldRequest
from orchestration.principal import Principal, Role
from orchestration.refusals import Forbidden
from tests.pages.page_client import PageClient

TESTER = Principal("tester")
SOURCE = "workflow: w\njobs: {a: x, b: x}\nsteps: [a, b]\n"


def ready():
    return list(Run.objects.filter(state="ready").values_list("job", flat=True))


def order_states():
    return list(Order.objects.order_by("id").values_list("state", flat=True))


class Case(NamedTuple):
    """`{order}`, `{run}` and `{entry}` stand for the ids of an order that has failed at its job `a`."""

    page: str
    call: str
    body: dict | str
    command: str
    has_happened: Callable[[], bool]
    prepare: Callable[[int], object] = lambda order: None
    least: Role = Role.OPERATOR
    typed: dict | None = None  # The user fills in these fields of the dialog.


def on_order(name, has_happened, *more):
    page, call = f"/orders/{name}/?id={{order}}", f"/orders/{{order}}/{name}"
    return Case(page, call, {}, f"{name} {{order}}", has_happened, *more)


def on_run(name, has_happened):
    return Case(f"/runs/{name}/?id={{run}}", f"/runs/{{run}}/{name}", {}, f"{name} {{run}}", has_happened)


def on_workflow(name, *more):
    return Case(f"/definitions/{name}/?name=w", f"/workflows/{name}", {"workflow": "w"}, f"{name} w", *more)


def on_rule(name, *more):
    return Case(f"/errors/rules/{name}/?name=r", f"/rules/{name}", {"rule": "r"}, f"rules {name} r", *more)


def on_workstation(name, *more):
    page, call = f"/workstations/{name}/?name=here", f"/workstations/{name}"
    return Case(page, call, {"workstation": "here"}, f"{name} here", *more)


def move_to_a_wait(order):
    definitions.apply(language.read(SOURCE.replace("[a, b]", "[a, {wait: {event: e}}, b]")), TESTER)
    orders.resume([order], TESTER, options=orders.ResumeOptions(skip=True, latest=True))


CASES = {
    "resume": on_order("resume", lambda: ready() == ["a"]),
    "release": on_order("release", lambda: ready() == ["b"], move_to_a_wait),
    "suspend": on_order("suspend", lambda: order_states() == ["suspended"]),
    "cancel": on_order("cancel", lambda: order_states() == ["cancelled"]),
    "priority": Case(
        "/orders/priority/?id={order}",
        "/orders/{order}/priority",
        {"priority": 90},
        "priority {order} --priority 90",
        lambda: Order.objects.get().position.priority == 90,
        typed={"priority": "90"},
    ),
    "resubmit": on_order(
        "resubmit", lambda: order_states() == ["cancelled", "running"], lambda order: orders.cancel([order], TESTER)
    ),
    "restart": Case(
        "/errors/restart/?entry={entry}", "/errors/restart", "{order}", "errors restart", lambda: ready() == ["a"]
    ),
    "rerun": on_run("rerun", lambda: ready() == ["a"]),
    "confirm": on_run("confirm", lambda: ready() == ["b"]),
    "enable": on_workflow("enable", lambda: Workflow.objects.get().enabled, lambda _: workflows.disable("w", TESTER)),
    "disable": on_workflow("disable", lambda: not Workflow.objects.get().enabled),
    "remove": Case(
        "/definitions/remove/?name=w",
        "/definitions/remove",
        {"name": "w"},
        "remove w",
        lambda: Workflow.objects.get().retired,
        least=Role.ADMIN,
    ),
    "pause": on_rule("pause", lambda: Rule.objects.get().paused),
    "unpause": on_rule("unpause", lambda: not Rule.objects.get().paused, lambda _: rules.pause("r", TESTER)),
    "drain": on_workstation("drain", lambda: Workstation.objects.get().draining),
    "forget": on_workstation("forget", lambda: not Workstation.objects.exists(), lambda _: workstations.leave("token")),
    "undrain": on_workstation(
        "undrain", lambda: not Workstation.objects.get().draining, lambda _: workstations.drain("here", TESTER)
    ),
    "end": Case("/holds/end/?id={hold}", "/holds/{hold}/end", {}, "holds end {hold}", lambda: Hold.objects.get().ended),
}


@pytest.fixture
def ids(orchestrator):
    orchestrator.apply(f"{SOURCE}---\nrestart_rule: r\nmatch: {{text: other}}")
    orchestrator.submit("w")
    orchestrator.work("broken")
    entry = ErrorEntry.objects.get()
    planned = holds.hold(HoldRequest("w", starts_at=time.now() + timedelta(days=1)), TESTER)
    return {"hold": planned.id, "order": entry.order_id, "run": entry.run_id, "entry": entry.id}


@pytest.fixture(params=CASES)
def case(request, ids):
    case = CASES[request.param]
    case.prepare(ids["order"])
    assert not case.has_happened()
    body = case.body.format(**ids) if isinstance(case.body, str) else json.dumps(case.body)
    return case._replace(body=body, **{part: getattr(case, part).format(**ids) for part in ("page", "call", "command")})


def api_client(role):
    token = tokens.create(User.objects.create(username=f"program-{role}", role=role), "test", TESTER)
    return Client(headers={"Authorization": f"Bearer {token}"})


def is_on_record(name):
    return AuditRecord.objects.filter(actor=name).exclude(action="sign_in").exists()


def test_every_action_has_a_case():
    # An approval does not go by the role alone, so `test_approvals.py` has those two.
    assert {*CASES, "approve", "reject"} == {action.name for action in ACTIONS}


@pytest.mark.parametrize("role", [Role.VIEWER, Role.OPERATOR, Role.ADMIN])
def test_through_its_dialog(case, role):
    allowed, client = Principal("", role).has_role(case.least), PageClient(role).client
    fields = PageClient("admin").open(case.page)  # A user who may not open the dialog still tries a valid form.
    assert client.get(case.page).status_code == (200 if allowed else 403)
    assert not case.has_happened()
    assert (client.post(case.page, fields | (case.typed or {})).status_code == 403) != allowed
    assert case.has_happened() == is_on_record(f"the-{role}") == allowed


@pytest.mark.parametrize("role", [Role.VIEWER, Role.OPERATOR, Role.ADMIN])
def test_through_the_api(case, role):
    allowed = Principal("", role).has_role(case.least)
    reply = api_client(role).post(f"/api/v1{case.call}", case.body, content_type="application/json")
    assert reply.status_code == (200 if allowed else 403)
    assert case.has_happened() == is_on_record(f"program-{role}") == allowed


def test_through_its_command(case):
    result = CliRunner().invoke(cli, case.command, input=case.body, catch_exceptions=False)
    assert (result.exit_code, case.has_happened()) == (0, True), result.output


@pytest.mark.parametrize("role", [Role.VIEWER, Role.OPERATOR, Role.ADMIN])
@pytest.mark.parametrize(
    ("url", "fields", "least", "has_happened"),
    [
        ("/orders/submit/?workflow=w", {}, "operator", lambda: Order.objects.count() == 2),
        ("/holds/new/", {"on": "workflow", "glob": "w"}, "operator", lambda: Hold.objects.count() == 2),
        ("/errors/paste/", {"ids": "{order}"}, "operator", lambda: ready() == ["a"]),
        ("/errors/rules/new/", {"restart_rule": "new", "text": "x"}, "admin", lambda: Rule.objects.count() == 2),
        ("/definitions/edit/", {"source": SOURCE.replace(": w", ": v")}, "admin", lambda: Version.objects.count() == 3),
    ],
)
def test_the_forms_outside_the_registry(ids, role, url, fields, least, has_happened):
    allowed = Principal("", role).has_role(Role(least))
    typed = {name: value.replace("{order}", str(ids["order"])) for name, value in fields.items()}
    reply = PageClient(role).client.post(url, PageClient("admin").open(url) | typed)
    assert (reply.status_code != 403) == has_happened() == allowed


def test_the_role_is_checked_whoever_calls(ids):
    with pytest.raises(Forbidden):
        perform(find_action(Target.ORDER, "cancel"), Principal("ann", Role.VIEWER), [ids["order"]], {})
    assert order_states() == ["failed"]


def test_an_unknown_action_is_not_found(ids, page_client):
    fields = page_client.open(f"/orders/cancel/?id={ids['order']}")
    assert page_client.client.post("/orders/explode/", fields).status_code == 404
    assert api_client("admin").post(f"/api/v1/orders/{ids['order']}/explode").status_code == 404
    assert order_states() == ["failed"]


def test_scripts_can_repeat_what_is_done_already(ids):
    for _ in range(2):
        assert CliRunner().invoke(cli, "drain here").exit_code == 0
    assert AuditRecord.objects.filter(kind="workstation", name="here").count() == 1


@pytest.mark.parametrize("obstacle", ["", "child", "disable", "remove"])
def test_resubmit_is_offered_only_where_it_is_accepted(orchestrator, page_client, obstacle):
    orchestrator.apply("workflow: w\njobs: {a: x}\nsteps: [{fork: {left: [a], right: [a]}}]")
    (order,) = orchestrator.submit("w")
    orchestrator.work()
    if obstacle == "child":
        order = Order.objects.latest("id").id
    elif obstacle:
        CliRunner().invoke(cli, f"{obstacle} w")
    api = api_client("operator")
    offered = [
        "resubmit" in api.get(f"/api/v1/orders/{order}").json()["actions"],
        "resubmit" in CliRunner().invoke(cli, f"show {order}").output,
        f"/orders/resubmit/?id={order}" in page_client.html(f"/orders/{order}/"),
        "/orders/resubmit/" in page_client.html("/?state=all", **{"X-Rows": str(order)}),
    ]
    accepted = api.post(f"/api/v1/orders/{order}/resubmit", {}, content_type="application/json").status_code == 200
    assert [*offered, accepted] == [not obstacle] * 5
