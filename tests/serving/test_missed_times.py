from datetime import UTC, datetime, timedelta

from orchestration.operations.schedules import MISSED_AFTER
from tests.support.mail import Mailbox, text_of
from tests.support.system import System
from tests.support.waiting import until

DEFINITIONS = """
workflow: w
jobs: {a: 'true'}
steps: [a]
schedule: {cron: '* * * * * *', timezone: UTC}
---
notifications: general
mail: {to: ops@example.com}
"""


def test_times_that_were_missed_before_the_worker_started_are_mailed_by_default(tmp_path):
    with Mailbox() as mailbox:
        system = System(tmp_path, ORCHMON_SMTP_URL=mailbox.url)
        system.command("apply", "-", stdin=DEFINITIONS)
        missed = datetime.now(UTC) + timedelta(seconds=1)
        until(lambda: datetime.now(UTC) > missed + MISSED_AFTER, "the time to be missed")
        with system:
            mail = until(lambda: mailbox.to("ops@example.com"), "the mail")[0]
    assert f"{missed:%H:%M:%S}".removesuffix(":00") in text_of(mail).partition("so it missed")[2]
