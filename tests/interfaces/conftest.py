import json

import pytest
from click.testing import CliRunner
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
        assert done.exit_code == code, done.output
        return done

    return run
