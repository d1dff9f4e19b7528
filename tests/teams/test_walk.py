"""Tries every page, API call and command as an admin, as a team's people, as another team's author and as nobody.

The outsider's replies are compared with those that they get if the team does not exist. Since the two are the same, no
reply holds a name, id, text or count of the team's.
"""

import difflib
import re
from contextlib import contextmanager
from string import Template
from typing import NamedTuple
from urllib.parse import urlsplit

import click
import pytest
from click.testing import CliRunner
from django.db import connection, transaction
from django.test import Client
from django.urls import get_resolver, resolve
from django.utils import timezone

from console.accounts import tokens
from console.api.root import api
from console.cli import cli, over_http
from console.cli.replies import Reply
from console.models import User
from orchestration.db import time
from orchestration.models import AuditRecord
from orchestration.principal import SYSTEM
from tests.pages.page_client import hidden_fields
from tests.teams import world
from tests.teams.ways_in import AUTHOR, DATABASE, NO_DATA, NOTHING, OPERATE, ROLE, VIEW, WAYS

TEAM, OTHER_TEAM = "swift", "books"
HOOK_SECRET = "what the sender knows"
# These are the keys against forged and repeated forms.
RANDOM = re.compile(r"\b[A-Za-z0-9]{64}\b|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
# These write, but change nothing for the audit record: two dry runs, and a wrong guess at one's own password.
NO_ACTION = re.compile(r"dry_run|/definitions/import/|/account/password/")


class Answer(NamedTuple):
    status: int  # For a command, this is 200 or 400.
    text: str
    has_written: bool
    is_on_record: bool = False

    @property
    def is_refusal(self):
        return self.status >= 400 or "/login/?next=" in self.text


def rows_written():
    return connection.connection.total_changes


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class Visitor:
    def __init__(self, name=None):
        self.name, self.token, self.browser = name or "nobody", "wrong", Client()
        if name:
            user = User.objects.get(username=name)
            self.browser.force_login(user)
            self.token = tokens.create(user, "walk", SYSTEM)
            tokens.user_of(self.token)  # A token's first use is noted, which would count as a change.
        self._cookies = self.browser.cookies

    def tries(self, way):
        self.browser.cookies = self._cookies.__class__(self._cookies)
        if way.kind in ("page", "get"):
            return Answer(*self._send(way), False)
        with undone():
            before, on_record = rows_written(), AuditRecord.objects.count()
            return Answer(*self._send(way), rows_written() > before, AuditRecord.objects.count() > on_record)

    def _send(self, way):
        if way.kind == "command":
            settings = {"ORCHMON_URL": "http://127.0.0.1:1", "ORCHMON_TOKEN": self.token}
            done = CliRunner().invoke(cli, way.address.split(), way.sent, settings, catch_exceptions=False)
            return 400 if done.exit_code else 200, done.output
        if way.kind == "page":
            reply = self.browser.get(way.address)
        elif way.kind == "form":
            reply = self.browser.post(way.address, way.sent, headers={"HX-Request": "true"})
        else:
            reply = call_api(
                way.kind, path_of(way), way.sent or "", HOOK_SECRET if way.needs is NOTHING else self.token
            )
        headers = [f"{name}: {value}" for name, value in reply.items() if name.startswith(("HX-", "Location", "X-"))]
        return reply.status_code, RANDOM.sub("", "\n".join([*headers, reply.getvalue().decode()]))


def path_of(way):
    return way.address if way.kind in ("page", "form") or way.address == "/metrics" else f"/api/v1{way.address}"


API_CLIENT = Client()


def call_api(method, path, body, token):
    return API_CLIENT.generic(method, path, body, "application/json", headers={"Authorization": f"Bearer {token}"})


@pytest.fixture
def installation(orchestrator, clock, monkeypatch, settings):
    """The clock stands still, so that two replies can be compared. Commands reach the API without a socket."""

    def send(method, path, query, body):
        reply = call_api(method, f"/api/v1{path}?{query}", body, over_http.token())
        return Reply(reply.status_code, [reply.getvalue()])

    clock.set("2026-03-02T12:00:00Z")
    monkeypatch.setattr(timezone, "now", time.now)
    monkeypatch.setattr(over_http, "send", send)
    monkeypatch.setenv(f"ORCHMON_SECRET_KEY_{TEAM}", HOOK_SECRET)
    world.make_shared(orchestrator)
    User.objects.create("admin", username="admin")
    return orchestrator


def filled(way, things):
    def fill(text):
        return Template(str(text)).substitute(things)

    sent = (
        {name: fill(value) for name, value in way.sent.items()} if isinstance(way.sent, dict) else fill(way.sent or "")
    )
    return way._replace(address=fill(way.address), sent=sent)


def with_hidden_fields(way, admin):
    if way.kind != "form":
        return way
    hidden = hidden_fields(admin.tries(way._replace(kind="page")).text)
    return way._replace(sent=hidden | way.sent)


def problems_of(way, visitors):
    """Each visitor comes with the most that they may. One who needs more must be refused, and change nothing."""
    answers = {}
    for visitor, most in visitors:
        if most in (VIEW, AUTHOR) and way.needs not in (most + 1, AUTHOR):
            continue  # The team's viewer and author try only what tells them from its operator.
        answer = answers[most] = visitor.tries(way)
        if way.needs is DATABASE:
            is_right = "does not work over HTTP" in answer.text
        elif way.needs is NOTHING:  # Single sign-on is not set up here, so its pages refuse all alike.
            is_right = answer.is_refusal == answers[ROLE].is_refusal and answer.has_written == answers[ROLE].has_written
        elif way.needs <= most:
            is_right = not answer.is_refusal and answer.has_written == answers[ROLE].has_written
        else:
            is_right = (answer.is_refusal or (most and not way.refuses)) and not answer.has_written
        if not is_right:
            yield f"{visitor.name}: {way.kind} {way.address} gave {answer.status}: {answer.text[-300:]}"
        if answer.has_written and not (answer.is_on_record or way.needs is NOTHING or NO_ACTION.search(way.address)):
            yield f"{visitor.name}: {way.kind} {way.address} has changed something, and left no row in the audit record"


def differences(outsider, ways, beside_the_team):
    """Call it once the team is gone."""
    pairs = zip(ways, beside_the_team, strict=True)
    return [difference(way, answer, alone) for way, answer in pairs if answer != (alone := outsider.tries(way))]


def difference(way, one, other):
    lines = difflib.unified_diff(str(other.text).split(), str(one.text).split(), n=4, lineterm="")
    rest = f"{one.status} against {other.status}; has written: {one.has_written} against {other.has_written}"
    return f"the outsider can tell from {way.kind} {way.address} ({rest}): {' '.join(lines)[:600]}"


@pytest.mark.sqlite_only  # It counts written rows as SQLite does. The next test has the queries that differ.
def test_everybody_gets_their_due_and_the_outsider_learns_nothing(installation):
    own_things = world.make_team(installation, OTHER_TEAM)
    admin, outsider = Visitor("admin"), Visitor(f"{OTHER_TEAM}-author")
    stored = [way for way in WAYS if way.needs is not NO_DATA]
    own_reads = [filled(way, own_things) for way in stored if way.kind in ("page", "get") and "$" in way.address]

    with undone():
        things = world.make_team(installation, TEAM)
        ways = [with_hidden_fields(filled(way, things), admin) for way in stored]
        people = [
            (Visitor(f"{TEAM}-{name}"), most)
            for name, most in (("author", AUTHOR), ("operator", OPERATE), ("viewer", VIEW))
        ]
        visitors = [(admin, ROLE), *people, (Visitor(), NOTHING)]
        problems = [problem for way in ways for problem in problems_of(way, visitors)]
        asked = [way for way in ways if way.needs is not NOTHING] + own_reads
        beside_the_team = [outsider.tries(way) for way in asked]

    problems += differences(outsider, asked, beside_the_team)
    assert not problems, "\n\n".join(problems)


def test_the_lists_are_the_same_without_the_team(installation):
    world.make_team(installation, OTHER_TEAM)
    outsider = Visitor(f"{OTHER_TEAM}-author")
    lists = [way for way in WAYS if way.kind in ("page", "get") and way.needs is VIEW and "$" not in way.address]
    with undone():
        world.make_team(installation, TEAM)
        beside_the_team = [outsider.tries(way) for way in lists]
    assert not differences(outsider, lists, beside_the_team)


def test_the_commands_that_need_no_right_read_nothing(db, django_assert_num_queries):
    for way in WAYS:
        if way.needs is NO_DATA:
            with django_assert_num_queries(0):
                CliRunner().invoke(cli, way.address.split(), way.sent, catch_exceptions=False)


def routes(patterns, prefix=""):
    for each in patterns:
        route = prefix + str(each.pattern).removeprefix("^" if prefix else "")
        yield from routes(each.url_patterns, route) if hasattr(each, "url_patterns") else [route]


def commands_in(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from commands_in(command, f"{prefix}{name} ") if isinstance(command, click.Group) else [prefix + name]


def test_the_walk_knows_every_page_call_and_command():
    class AnyThing(dict):
        def __missing__(self, name):
            return "0" * 16 if name == "signature" else "1"

    ways = [filled(way, AnyThing()) for way in WAYS if way.address != "/healthz"]
    tried = {(way.kind, resolve(urlsplit(path_of(way)).path).route) for way in ways if way.kind != "command"}
    unknown = set(routes(get_resolver().url_patterns)) - {route for _, route in tried} - {"api/v1/"}
    for path, methods in api.get_openapi_schema()["paths"].items():
        route = resolve(re.sub(r"\{\w+\}", "1", path)).route
        unknown |= {f"{method} {path}" for method in methods if (method, route) not in tried}
    lines = [f"{way.address} " for way in ways if way.kind == "command"]
    unknown |= {
        f"orchmon {name}" for name in commands_in(cli) if not any(each.startswith(f"{name} ") for each in lines)
    }
    assert not unknown, f"Add these to tests/teams/ways_in.py: {sorted(unknown)}"
