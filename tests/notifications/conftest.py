import pytest

from tests.notifications.orchestrator import Orchestrator
from tests.support.mail import Mailbox


@pytest.fixture
def orchestrator(db, monkeypatch):
    return Orchestrator(monkeypatch)


@pytest.fixture
def mailbox(settings):
    with Mailbox() as box:
        settings.SMTP_URL = box.url
        yield box
