"""Pages, the API and commands read only through the queries, and the queries show only visible workflows."""

import ast
import inspect
import re
from datetime import date
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.db import connection
from django.db.models import QuerySet
from django.test import Client

from console.accounts import tokens
from console.cli import cli
from console.models import User
from orchestration.models import ErrorEntry
from orchestration.operations import backfills, notes
from orchestration.operations.backfills import BackfillRequest
from orchestration.principal import SYSTEM

ROOT = Path(__file__).parents[2]
FRONT_ENDS = [ROOT / "console" / name for name in ("pages", "api", "cli", "metrics.py", "health.py", "schemas.py")]
# Other objects have methods of these names too.
COMMON_NAMES = {"count", "get", "update", "values", "reverse", "filter", "union", "intersection", "difference"}
COMMON_NAMES |= {"create", "exists", "first", "last", "query", "ordered", "dates", "latest", "alias", "delete"}
ORM_NAMES = {name for name in dir(QuerySet) if not name.startswith("_")} - COMMON_NAMES
ORM_NAMES |= {"objects", "_default_manager", "refresh_from_db"}


def is_front_end(path):
    return any(path.is_relative_to(each) for each in FRONT_ENDS)


def test_no_front_end_calls_the_orm():
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno}: .{node.attr}"
        for path in (ROOT / "console").rglob("*.py")
        if is_front_end(path)
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr in ORM_NAMES
    ]
    assert not found, "\n".join(found)


def test_no_front_end_imports_djangos_database_layer():
    """import-linter can forbid only the whole of another package. A command may catch the database's `Error`."""
    importing = re.compile(
        r"^ *(from django\.db\b(?! import Error$)|import django\.db|from django import .*\bdb\b)", re.M
    )
    paths = filter(is_front_end, (ROOT / "console").rglob("*.py"))
    assert [path for path in paths if importing.search(path.read_text())] == []


@pytest.fixture
def failures(orchestrator):
    """An entry of the error list for each of two workflows, which have a schedule and a rule."""
    for name, job in (("open/books", "books"), ("hidden/payroll", "payroll")):
        schedule = "{cron: '@daily', timezone: UTC}"
        orchestrator.apply(f"workflow: {name}\nschedule: {schedule}\njobs: {{{job}: x}}\nsteps: {job}")
        backfills.backfill(BackfillRequest(name, date(2027, 2, 1), date(2027, 2, 2)), SYSTEM)
        (order,) = orchestrator.work(f"{name} broke")
        notes.add_to_order(order, SYSTEM, name)
        notes.add_to_cause(ErrorEntry.objects.get(order=order).signature, SYSTEM, name)
    orchestrator.apply("restart_rule: again\nmatch: {text: broke}")
    orchestrator.submit("open/books"), orchestrator.submit("hidden/payroll"), orchestrator.claim()
    return list(ErrorEntry.objects.select_related("workflow").order_by("id"))


@pytest.fixture
def get(page_client):
    headers = {"Authorization": f"Bearer {tokens.create(User.objects.get(), 'tests', SYSTEM)}"}
    return lambda url: (Client(headers=headers) if url.startswith(("/api", "/metrics")) else page_client.client).get(
        url
    )


LISTS = ["/", "/?state=all", "/?q=broke", "/?since=1h", "/runs/", "/errors/", "/errors/rules/", "/workflows/"]
LISTS += ["/workstations/", "/notifications/", "/orders/submit/", "/metrics"]
LISTS += [f"/api/v1/{path}" for path in ("orders", "runs", "errors", "errors/groups", "workflows", "rules")]
LISTS += ["/plan/", "/plan/?show=look", "/plan/report/"]
LISTS += ["/calendars/", "/api/v1/calendars", "/api/v1/starts"]
LISTS += ["/resources/", "/api/v1/resources", "/backfills/", "/backfills/new/", "/api/v1/backfills"]
LISTS += ["/api/v1/workstations", "/api/v1/notifications"]


def addresses_of(entry):
    order, run, name = entry.order_id, entry.run_id, entry.workflow.name
    pages = [f"/orders/{order}/", f"/orders/{order}/variables/", f"/runs/{run}/", f"/runs/{run}/log/"]
    pages += [f"/workflows/{name}/", f"/workflows/{name}/?version=", f"/definitions/edit/?name={name}"]
    calls = [f"orders/{order}", f"orders/{order}/runs", f"orders/{order}/events", f"runs/{run}", f"runs/{run}/log"]
    pages += [f"/orders/{order}/notes/"]
    calls += [f"orders/{order}/notes"]
    calls += [f"definitions/export?name={name}", f"orders?workflow={name}"]
    return pages + [f"/api/v1/{call}" for call in calls]


def test_no_page_call_or_command_queries_by_itself(get, failures):
    """This catches what the source does not show, such as a template that follows a foreign key."""
    culprits = set()

    def note_caller(execute, sql, *rest):
        paths = (Path(frame.filename) for frame in inspect.stack(0)[1:])
        caller = next(path for path in paths if path.is_relative_to(ROOT) and ".venv" not in path.parts)
        if is_front_end(caller):
            culprits.add(f"{caller.relative_to(ROOT)}: {sql[:100]}")
        return execute(sql, *rest)

    entry = failures[0]
    dialogs = [f"/orders/{action}/?id={entry.order_id}" for action in ("resume", "cancel")]
    dialogs += [f"/errors/{path}/?signature={entry.signature}" for path in ("restart", "rules/new")]
    commands = ["orders", "runs", f"show {entry.order_id}", f"log {entry.run_id}", "errors list", "errors groups"]
    with connection.execute_wrapper(note_caller):
        for url in [*LISTS, *addresses_of(entry), *dialogs, f"/errors/{entry.signature}/"]:
            assert get(url).status_code == 200, url
        for words in [*commands, "rules list", "workflows", "workstations", "resources", "user list", "token list"]:
            assert CliRunner().invoke(cli, words.split(), catch_exceptions=False).exit_code == 0, words
    assert not culprits, "\n".join(culprits)
