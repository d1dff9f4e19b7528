"""Every page, API call and command, with a request that works and the least that it needs. `test_walk` tries them all.

A word with a dollar stands for one of a team's things; see `world.make_team`. Add a line for whatever you add to the
product, and give the world something that it shows.
"""

import json
from enum import IntEnum
from typing import NamedTuple

from console.pages.action_addresses import key_parameter, path_of
from orchestration.operations.actions import ACTIONS, Target


class Needs(IntEnum):
    NOTHING = 0  # not even a sign-in
    VIEW = 1
    OPERATE = 2
    AUTHOR = 3
    ROLE = 4  # No team can give this.
    DATABASE = 5  # This command has no API call, and so works only for whoever has the database.
    NO_DATA = 6  # This command reads nothing that is stored.


NOTHING, VIEW, OPERATE, AUTHOR, ROLE, DATABASE, NO_DATA = Needs


class Way(NamedTuple):
    kind: str
    address: str
    needs: Needs
    sent: dict | str | None = None
    refuses: bool = True  # With False, it passes over what it may not touch instead.


def pages(addresses, needs=VIEW):
    return [Way("page", address, needs) for address in addresses.split()]


def form(needs, address, refuses=True, **typed):
    """It is sent with the hidden fields that an admin's form has."""
    return Way("form", address, needs, typed, refuses)


def dialog(needs, address, **typed):
    return [*pages(address, needs), form(needs, address, **typed)]


def gets(addresses, needs=VIEW):
    return [Way("get", address, needs) for address in addresses.split()]


def post(needs, address, body="{}", refuses=True):
    return Way("post", address, needs, body, refuses)


def commands(needs, *lines, stdin="", refuses=True):
    return [Way("command", line, needs, stdin, refuses) for line in lines]


NEW_WORKFLOW = "workflow: $team/new\njobs: {a: x}\nsteps: [a]"
PASSWORD = "correct horse battery"

PAGES = [
    *pages("/login/ /login/sso/ /login/sso/callback/ /healthz", NOTHING),
    *pages("/ /?state=all /?q=broke /?q=account=* /?since=1h /?workstation=here /?folder=$team /?parent=$parent"),
    *pages("/?workflow=$flow /?workflow=* /?q=$failed /pulse/ /search/?q=broke /search/?q=$failed /search/?q=$flow"),
    *pages("/orders/$failed/ /orders/$waiting/ /orders/$parent/ /orders/$behind_breaker/ /orders/$failed/variables/"),
    *pages("/orders/$asking/"),
    *pages("/plan/ /plan/?show=look /plan/?q=$team&span=day /plan/?date=2027-03-02 /plan/report/"),
    *pages("/runs/ /runs/?state=abend /runs/?job=* /runs/?workstation=here /runs/?workflow=$flow /runs/?job=$job"),
    *pages("/runs/$run/ /runs/$run/lines/?after=0 /runs/$run/search/?q=broke /runs/$run/log/"),
    *pages("/errors/ /errors/$signature/ /errors/entries/$entry/stack/ /errors/rules/"),
    *pages("/workflows/ /workflows/$flow/ /workflows/$flow/?version= /workflows/$team/waits/ /definitions/reference/"),
    *pages("/calendars/ /calendars/office/ /calendars/$team-days/ /calendars/$team-days/?version="),
    *pages("/holds/ /resources/ /workstations/ /backfills/ /backfills/$backfill/ /api/ /account/"),
    *pages("/notifications/ /notifications/?open=1 /notifications/series/$series/ /notifications/settings/"),
    *pages("/notifications/job-mail/?workflow=$flow&job=$job /notifications/settings/mail/"),
    *pages("/orders/submit/ /orders/cancel/?all=1 /errors/paste/ /holds/new/ /backfills/new/", OPERATE),
    *pages("/errors/restart/?signature=$signature /holds/new/?workflow=$flow /holds/new/?resource=mainframe", OPERATE),
    *pages("/definitions/edit/ /definitions/edit/?name=$flow /errors/rules/new/?signature=$signature", AUTHOR),
    *pages("/definitions/edit/?kind=restart_rule&name=$team-rule", AUTHOR),
    *pages("/definitions/edit/?kind=team&name=$team /definitions/edit/?kind=resource&name=$team-db /users/", ROLE),
    *pages("/audit/ /audit/?workflow=$flow /audit/?actor=* /audit/?action=hold /audit/?format=csv"),
    *pages("/teams/ /teams/$team/ /rights/ /rights/?workflow=$flow", ROLE),
    *dialog(OPERATE, "/orders/submit/?workflow=$flow"),
    form(OPERATE, "/errors/paste/", refuses=False, ids="$failed"),
    form(OPERATE, "/holds/new/", on="workflow", glob="$flow"),
    form(OPERATE, "/holds/new/", on="workflow", glob="*", preview="on"),
    *dialog(OPERATE, "/notifications/acknowledge/?series_id=$series"),
    *dialog(OPERATE, "/notifications/acknowledge/?all=1"),
    form(OPERATE, "/notifications/job-mail/?workflow=$flow&job=$job", do="exempt"),
    *(
        way
        for verb in ("skip", "hold", "start")
        for way in dialog(OPERATE, f"/plan/{verb}/?workflow=$flow&planned_start=$start")
    ),
    *dialog(OPERATE, "/plan/unskip/?workflow=$flow&planned_start=$skipped"),
    form(OPERATE, "/backfills/new/", workflow="$flow", first="2026-01-05", last="2026-01-06", redo="none", parallel=1),
    *dialog(OPERATE, "/backfills/$backfill/cancel/"),
    *dialog(OPERATE, "/orders/$failed/notes/", text="seen"),
    *dialog(OPERATE, "/errors/$signature/notes/", text="seen"),
    form(AUTHOR, "/definitions/edit/", source=NEW_WORKFLOW),
    *dialog(AUTHOR, "/definitions/import/", text="@daily new", timezone="UTC", folder="$team"),
    form(AUTHOR, "/errors/rules/new/", restart_rule="new", text="broke", preview="on"),
    form(ROLE, "/notifications/deliveries/$delivery/retry/"),
    form(ROLE, "/notifications/deliveries/$delivery/discard/"),
    form(ROLE, "/notifications/settings/mail/", to="a@example.com", on="error", after_failures=1),
    *dialog(ROLE, "/notifications/settings/channels/", kind="command", target="true", on="error", workflow="*"),
    form(ROLE, "/notifications/settings/2/1/test/"),
    *dialog(ROLE, "/notifications/settings/2/1/remove/"),
    form(VIEW, "/account/password/", old_password="wrong"),
    form(VIEW, "/account/tokens/", name=""),
    *dialog(OPERATE, "/account/tokens/$token/revoke/"),  # It is the operator's own.
    form(ROLE, "/users/add/", name="new", role="admin"),
    *dialog(ROLE, "/users/$user/role/", role="admin"),
    *dialog(ROLE, "/users/$user/password/", password=PASSWORD),
    *dialog(ROLE, "/users/$user/activate/"),
    *dialog(ROLE, "/users/$user/deactivate/"),
    form(VIEW, "/logout/"),
]

CALLS = [
    *gets("/orders /orders?workflow=$flow /orders?parent=$parent /orders?order_date=2026-03-02 /orders/ids"),
    *gets("/orders/counts /orders/counts?workflow=$flow /orders/$failed /orders/$failed/result /orders/$failed/runs"),
    *gets("/orders/$waiting/waits /orders/$failed/events /runs /runs?order=$failed /runs?job=* /runs/ids"),
    *gets("/runs/$run /runs/$run/log /runs/$run/log/piece /errors /errors/ids /errors/groups /rules"),
    *gets("/errors?signature=$signature /notifications /notifications?order=$failed /notifications/$notification"),
    *gets("/job-mail?workflow=$flow&job=$job /definitions/schema /starts /starts?workflow=$flow /calendars"),
    *gets("/plan /plan?workflow=$flow"),
    *gets("/calendars/days?name=$team-days&year=2026 /workflows /triggers /workstations /resources /holds?ended=true"),
    *(
        way
        for name in ("$flow", "$team-rule", "$team-db", "$team-days")
        for way in gets(f"/definitions/export?name={name}")
    ),
    *gets("/definitions/export?name=$team /definitions/export?name=general /teams /teams/rights", ROLE),
    *gets("/approvals /approvals?order=$asking /openapi.json /metrics"),
    *gets("/backfills /backfills/$backfill /backfills/$backfill/orders"),
    *gets("/orders/$failed/notes /errors/groups/$signature/notes"),
    *(
        post(OPERATE, f"/plan/{verb}", f'{{"workflow": "$flow", "planned_start": "{start}"}}')
        for verb, start in (("skip", "$start"), ("hold", "$start"), ("start", "$start"), ("unskip", "$skipped"))
    ),
    post(OPERATE, "/backfills", '{"workflow": "$flow", "from": "2026-01-05", "until": "2026-01-06"}'),
    post(OPERATE, "/backfills/$backfill/cancel"),
    post(OPERATE, "/orders/$failed/notes", '{"text": "seen"}'),
    post(OPERATE, "/errors/groups/$signature/notes", '{"text": "seen"}'),
    post(OPERATE, "/orders", '{"workflow": "$flow"}'),
    post(OPERATE, "/orders/batch", '{"orders": [{"workflow": "$flow"}]}'),
    post(OPERATE, "/orders/$failed/resume/preview"),
    post(OPERATE, "/errors/restart", "$failed", refuses=False),
    post(OPERATE, "/events", '{"name": "$team-go"}'),
    post(OPERATE, "/holds", '{"workflow": "$flow"}'),
    post(OPERATE, "/holds", '{"resource": "$team-db"}'),
    post(OPERATE, "/notifications/$notification/acknowledge"),
    post(OPERATE, "/notifications/acknowledge", '{"ids": [$notification]}'),
    post(OPERATE, "/notifications/acknowledge-all"),
    post(OPERATE, "/job-mail", '{"workflow": "$flow", "job": "$job", "exempt": true}'),
    post(AUTHOR, "/definitions", NEW_WORKFLOW),
    post(AUTHOR, "/definitions?prune=$team/off&dry_run=true", "restart_rule: new\nmatch: {text: x}", refuses=False),
    post(
        AUTHOR,
        "/definitions/files",
        '{"files": [{"name": "a", "text": "{workflow: $team/off, steps: [finish: failed]}"}]}',
    ),
    post(ROLE, "/deliveries/$delivery/retry"),
    post(ROLE, "/deliveries/$delivery/discard"),
    *gets("/tokens /audit /audit?order=$ended /audit?actor=$team-operator /audit?format=csv"),
    post(OPERATE, "/tokens/$token/revoke"),
    post(ROLE, "/tokens", '{"user": "admin"}'),
    post(NOTHING, "/hooks/$team-hook"),
]

COMMANDS = [
    *commands(VIEW, "orders", "show $failed", "runs", "log $run", "errors list", "errors groups", "rules list"),
    *commands(VIEW, "workflows", "export $flow", "calendars", "starts", "triggers", "resources", "workstations"),
    *commands(VIEW, "plan"),
    *commands(VIEW, "holds list", "notifications list", "approvals"),
    *commands(
        OPERATE, "submit $flow", "post $team-go", "hold --workflow $flow", "notifications acknowledge $notification"
    ),
    *commands(VIEW, "backfills list", "backfills show $backfill"),
    *commands(OPERATE, "backfill $flow --from 2026-01-05", "backfills cancel $backfill", "note $failed seen"),
    *commands(OPERATE, "planned skip $flow", "planned unskip $flow $skipped", "planned hold $flow"),
    *commands(OPERATE, "planned start $flow"),
    *commands(OPERATE, "errors restart", stdin="$failed", refuses=False),
    *commands(AUTHOR, "apply -", stdin=NEW_WORKFLOW),
    *commands(VIEW, "token list", "audit", "audit --csv"),
    *commands(OPERATE, "token revoke $token"),
    *commands(ROLE, "token create admin"),
    *commands(ROLE, "teams", "rights"),
    *commands(DATABASE, "doctor", "migrate", "backup x", "restore README.md", "purge --days 0"),
    *commands(
        DATABASE, "user list", "user add x --no-password", "user role x admin", "user password x --password-stdin"
    ),
    *commands(
        DATABASE,
        "user activate x",
        "user deactivate x",
    ),
    *commands(DATABASE, "notifications test"),
    *commands(NO_DATA, "validate -", "schema", "completion bash", "checkpoint x", "progress 1", "set a b"),
    *commands(NO_DATA, "import crontab --help", "import hcl --help", "import js7 --help"),
    # These are the servers themselves, which whoever has the database may start.
    *commands(NO_DATA, "up --help", "web --help", "worker --help"),
]

# For each action of the registry, this has a thing that it fits, and what it needs if that is not an operator.
SUBJECTS = {
    "resume": "$failed",
    "release": "$waiting",
    "approve": "$asking",
    "reject": "$asking",
    "suspend": "$failed",
    "cancel": "$failed",
    "priority": "$failed",
    "resubmit": "$ended",
    "restart": "$entry",
    "rerun": "$run",
    "confirm": "$run",
    "enable": "$team/off",
    "disable": "$flow",
    "remove": "$team/off",
    "pause": "$team-rule",
    "unpause": "$team-paused",
    "drain": "$team-host",
    "undrain": "$team-drained",
    "forget": "$team-stopped",
    "end": "$hold",
}
NEEDS = {"remove": AUTHOR, "drain": ROLE, "undrain": ROLE, "forget": ROLE}
OPTIONS = {"priority": {"priority": 90}}
COMMAND_GROUPS = {Target.RULE: "rules ", Target.HOLD: "holds "}


def ways_of(action):
    name, target, key = action.name, action.target, SUBJECTS[action.name]
    needs, options = NEEDS.get(name, OPERATE), OPTIONS.get(name, {})
    if target is Target.FAILED_ORDER:  # Its call and its command are listed above.
        return dialog(needs, f"{path_of(action)}?entry={key}")
    ways = dialog(needs, f"{path_of(action)}?{key_parameter(target)}={key}", **options)
    words = "".join(f" --{option} {value}" for option, value in options.items())
    ways += commands(needs, f"{COMMAND_GROUPS.get(target, '')}{name} {key}{words}")
    keys = [f'"{option}": {json.dumps(value)}' for option, value in options.items()]
    if not target.has_ids:
        return [*ways, post(needs, f"/{target.noun}s/{name}", _object(f'"{target.name_key}": "{key}"', *keys))]
    if action.bulk:
        ways.append(post(needs, f"/orders/{name}", _object(f'"ids": [{key}]', *keys), refuses=False))
    return [*ways, post(needs, f"/{target.noun}s/{key}/{name}", _object(*keys))]


def _object(*keys):
    return f"{{{', '.join(keys)}}}"


WAYS = [*PAGES, *CALLS, *COMMANDS, *(way for action in ACTIONS if action.name in SUBJECTS for way in ways_of(action))]
