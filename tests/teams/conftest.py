"""Two teams, and a way to act as one of their people."""

import pytest

from console.models import User
from orchestration import language
from orchestration.operations.deploying import deploy
from tests.operations.conftest import clock, notices, orchestrator  # noqa: F401

TEAMS = """
team: payments
workflows: [pay/*]
viewers: [audit]
operators: [night-shift]
authors: [ci]
run_as: payrun
workstations: [default, pay-linux]
secrets: [SWIFT]
events: [pay-*]
resources: [gateway]
webhooks: [bank]
---
team: staff
workflows: [hr/*]
operators: [clerk]
secrets: [LDAP]
---
resource: gateway
---
resource: archive
---
workflow: hr/salaries
jobs: {compute: x}
steps: [compute]
---
workflow: pay/send
jobs: {send: x}
steps: [send]
"""


def person(name, role="member", groups=()):
    """Returns the principal that a request of this user would have now."""
    user = User.objects.filter(username=name).first() or User.objects.create(role, username=name)
    if groups:
        user.store_groups(groups)
    return User.objects.get(username=name).principal


def apply_as(name, text, **options):
    return deploy(language.read(text), person(name), **options)


@pytest.fixture
def teams(orchestrator):  # noqa: F811
    orchestrator.apply(TEAMS)
    return orchestrator
