import pytest

from tests.notifications.bench import Bench
from tests.support.mail import Mailbox


@pytest.fixture
def bench(db, monkeypatch):
    return Bench(monkeypatch)


@pytest.fixture
def mailbox(settings):
    with Mailbox() as box:
        settings.SMTP_URL = box.url
        yield box
