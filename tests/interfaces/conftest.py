import json
import threading
from wsgiref.simple_server import WSGIRequestHandler, make_server

import pytest
from click.testing import CliRunner
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, connections
from django.test import Client

from console.accounts import tokens, users
from console.cli import cli
from orchestration import language
from orchestration.operations import definitions
from orchestration.operations.submit import Submission, submit
from orchestration.principal import Principal

PASSWORD = "correct horse battery"
DEFINITIONS = """\
workflow: shop/idle  # With no worker, its orders stay running.
variables: {region: emea}
jobs: {first: "true", second: "true"}
steps: [first, second]
---
workflow: shop/broken
jobs: {mend: "true"}
steps: [{fail: out of paper, label: stuck}, mend]
---
workflow: nightly
description: "123"
schedule: {cron: "30 2 * * *", timezone: Asia/Kolkata}
jobs: {a: "true"}
steps: [a]
---
restart_rule: paper
match: {text: paper}
"""


class Api:
    def __init__(self, role):
        self.user = users.create_user(role, role, PASSWORD, Principal("test"))
        self.token = tokens.create(self.user, "tests", Principal("test"))
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {self.token}"})

    def get(self, path, **query):
        return self.client.get(f"/api/v1{path}", query or None)

    def post(self, path, body=b""):
        text = body if isinstance(body, str | bytes) else json.dumps(body)
        return self.client.post(f"/api/v1{path}", text, content_type="application/json")

    def refusal(self, path, body=b""):
        """Returns the status, and all messages as one text."""
        reply = self.post(path, body)
        return reply.status_code, " ".join(each["message"] for each in reply.json()["errors"])


@pytest.fixture
def stored(db):
    definitions.apply(language.read(DEFINITIONS), Principal("test"))


@pytest.fixture
def order_of(stored):
    return lambda workflow, count=1: submit([Submission(workflow)] * count, Principal("test"))


@pytest.fixture
def api_as(db):
    return Api


@pytest.fixture
def api(stored):
    return Api("admin")


@pytest.fixture
def browser_of(db):
    """Makes a test client that is signed in as a new user with this role."""

    def make(role):
        client = Client()
        client.user = users.create_user(role, role, PASSWORD, Principal("test"))
        client.force_login(client.user)
        return client

    return make


@pytest.fixture
def orchmon(stored):
    """Runs a command in this process."""

    def run(*words, stdin=b"", code=0, **env):
        done = CliRunner().invoke(cli, list(map(str, words)), stdin, env, catch_exceptions=False, prog_name="orchmon")
        assert code in (None, done.exit_code), done.output
        return done

    return run


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Serves a WSGI application on loopback, and returns its address. It sees the test's own transaction."""
    connection, servers = connections["default"], []

    def run(server):
        connections["default"] = connection
        server.serve_forever(0.01)

    def start(application=None):
        servers.append(make_server("127.0.0.1", 0, application or WSGIHandler(), handler_class=QuietHandler))
        threading.Thread(target=run, args=[servers[-1]], daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    connection.inc_thread_sharing()
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)
    connection.dec_thread_sharing()


@pytest.fixture
def remote(serve):
    """Makes the variables with which a command goes over HTTP, as a new user with this role."""
    url = serve()

    def settings(role, name=None):
        user = users.create_user(name or role, role, None, Principal("test"))
        return {"ORCHMON_URL": url, "ORCHMON_TOKEN": tokens.create(user, "tests", Principal("test"))}

    return settings
