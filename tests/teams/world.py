"""Fills an installation with one of everything, for each of two teams. They share a workstation and a resource."""

from datetime import date, timedelta

from console.accounts import tokens
from console.models import Token, User
from notifications import job_settings, routing
from notifications.models import Delivery, Notification
from orchestration import language
from orchestration.db import time
from orchestration.engine.states import RunState
from orchestration.models import ErrorEntry, Version
from orchestration.operations import (
    backfills,
    events,
    holds,
    notes,
    orders,
    planned_starts,
    rules,
    workflows,
    workstations,
)
from orchestration.operations.claims import Claimer
from orchestration.operations.logs import Chunk
from orchestration.operations.results import RunResult
from orchestration.operations.submit import Submission, submit
from orchestration.principal import SYSTEM
from tests.teams.conftest import apply_as, person

SHARED = """
resource: mainframe
capacity: 5
---
calendar: office
timezone: UTC
---
restart_rule: everybody
match: {text: nothing like this}
---
workflow: of-no-team
jobs: {a: x}
steps: [a]
"""
OF_THE_ADMIN = """
team: NAME
workflows: [NAME/*]
viewers: [NAME-viewer]
operators: [NAME-group]
authors: [NAME-author]
run_as: NAME
workstations: [default, NAME-pool, NAME-nowhere]
secrets: [KEY_NAME]
events: [NAME-*]
resources: [mainframe, NAME-db]
webhooks: [NAME-hook]
---
resource: NAME-db
---
calendar: NAME-days
timezone: UTC
"""
OF_THE_AUTHOR = """
workflow: NAME/main
description: About NAME
calendar: NAME-days
schedule: {cron: "0 3 * * *"}
deadline: "04:00"
variables: {account: NAME-1}
jobs: {NAME-load: {run: x, workstation: NAME-pool, needs: NAME-db, env: {KEY: {secret: KEY_NAME}}}, NAME-send: x}
steps: [NAME-load, NAME-send]
---
workflow: NAME/busy
calendar: office
jobs: {NAME-work: {run: x, needs: mainframe}}
steps: [NAME-work]
---
workflow: NAME/waits
trigger: [{webhook: NAME-hook, secret: KEY_NAME}, {workflow: NAME/main}]
jobs: {NAME-late: x}
steps: [{wait: [{event: NAME-go}, {workflow: NAME/busy}]}, NAME-late]
---
workflow: NAME/family
jobs: {NAME-part: {run: x, workstation: NAME-nowhere}}
steps: [{fork: {NAME-left: [NAME-part], NAME-right: [{call: NAME/waits}]}}]
---
workflow: NAME/asks
jobs: {NAME-pay: x}
steps: [{approve: "Pay NAME?", self_approval: true}, NAME-pay]
---
workflow: NAME/off
jobs: {NAME-off: x}
steps: [NAME-off]
---
restart_rule: NAME-rule
match: {workflow: "*", text: broke}
probe: ping NAME
hold_after: 1
---
restart_rule: NAME-paused
match: {text: NAME}
"""


def make_shared(orchestrator):
    orchestrator.apply(SHARED)
    holds.hold(holds.HoldRequest("*", starts_at=time.now() + timedelta(hours=20), reason="everybody"), SYSTEM)


def make_team(orchestrator, name):
    """Returns the names and ids that `ways_in` refers to with a dollar. All its names and texts hold `name`."""
    orchestrator.apply(OF_THE_ADMIN.replace("NAME", name))
    _add_channel(orchestrator, name)
    apply_as(f"{name}-author", OF_THE_AUTHOR.replace("NAME", name))
    operator = person(f"{name}-operator", groups=[f"{name}-group"])
    person(f"{name}-viewer")
    claimer = Claimer(workstations.join(f"{name}-host", [f"{name}-pool"], 4, name, None))
    for state in ("drained", "stopped"):
        workstations.join(f"{name}-{state}", [f"{name}-pool"], 1, f"{name}-{state}", None)
    workstations.drain(f"{name}-drained", SYSTEM), workstations.leave(f"{name}-stopped")

    def order(workflow, **keys):
        return submit([Submission(f"{name}/{workflow}", reason=f"for {name}", **keys)], operator)[0]

    def claim(results=()):
        claimer.look(again=True)
        return claimer.finish_and_claim(list(results), 1)

    found = {"team": name, "flow": f"{name}/main", "job": f"{name}-load", "failed": order("main", key=f"{name}-key")}
    (run,) = claim()
    text = f"{name} broke"
    log = [Chunk(0, 1, f"{text}\n", [(0, 1)])]
    claim([RunResult(run.run, run.order, RunState.ABEND, "exit 7", 7, text=text, stack=text, log=log)])
    found |= {"ended": order("main"), "behind_breaker": order("main"), "waiting": order("waits")}
    orders.cancel([found["ended"]], operator, f"{name} says so")
    found |= {"running": order("busy"), "parent": order("family"), "asking": order("asks"), "run": run.run}
    order("busy"), order("busy")  # The last of the second team has to wait for a unit.
    orchestrator.claim(3)

    workflows.disable(f"{name}/off", operator, f"{name} says so")
    rules.pause(f"{name}-paused", operator)
    events.post(f"{name}-done", None, operator)
    job_settings.set_mail(found["flow"], found["job"], language.Mail(to=f"{name}@example.com"), operator)
    later = time.now() + timedelta(hours=2)
    for scope in ({"resource": "mainframe"}, {"workflow": "*"}):
        found["hold"] = holds.hold(holds.HoldRequest(starts_at=later, reason=f"for {name}", **scope), operator).id
    start = time.now().replace(hour=3, minute=0, second=0, microsecond=0) + timedelta(days=1)
    planned_starts.skip(found["flow"], start + timedelta(days=1), operator, f"{name} says so")
    found |= {"start": f"{start:%FT%TZ}", "skipped": f"{start + timedelta(days=1):%FT%TZ}"}
    past = backfills.BackfillRequest(found["flow"], date(2026, 2, 2), date(2026, 2, 4), reason=f"for {name}")
    found["backfill"] = backfills.backfill(past, operator).id
    found |= _failure_and_its_messages(found)
    notes.add_to_order(found["failed"], operator, f"{name} knows")
    notes.add_to_cause(found["signature"], operator, f"{name} knows why")
    return found | _account(f"{name}-operator")


def _add_channel(orchestrator, name):
    stored = Version.objects.filter(kind="notifications").order_by("number").last()
    before = stored.source if stored else "notifications: general\nmail: {to: ops@example.com}\nchannels:"
    orchestrator.apply(f"{before}\n- {{command: true {name}, name: {name}-chat, workflow: {name}/*}}")


def _failure_and_its_messages(found):
    while routing.route():
        pass
    entry, notification = ErrorEntry.objects.get(order_id=found["failed"]), Notification.objects.get(run=found["run"])
    notification.deliveries.update(state=Delivery.State.REFUSED, error=f"{found['team']} is unknown", attempts=1)
    return {
        "entry": entry.id,
        "signature": entry.signature,
        "notification": notification.id,
        "series": notification.series_id,
        "delivery": notification.deliveries.get().id,
    }


def _account(name):
    user = User.objects.get(username=name)
    tokens.create(user, f"{name}-token", SYSTEM)
    return {"user": user.id, "token": Token.objects.get(user=user).id}
