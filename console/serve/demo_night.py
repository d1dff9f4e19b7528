"""Moves the night in examples/demo, which is written to begin at 00:00 UTC, to another moment."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

CRON_AFTER_MIDNIGHT = re.compile(r'cron: "(\d+) (\d+) 0 \* \* \*"')
TIME_AFTER_MIDNIGHT = re.compile(r'"00:(\d\d)"')


def moved(text: str, begins: datetime, inbox: Path) -> str:
    """Returns the definitions with a business day that begins at `begins`, and is open whatever day that is."""
    begins = begins.astimezone(UTC)

    def cron(found: re.Match[str]) -> str:
        at = begins + timedelta(seconds=int(found[1]), minutes=int(found[2]))
        return f'cron: "{at.second} {at.minute} {at.hour} * * *"'

    def clock_time(found: re.Match[str]) -> str:
        return f'"{begins + timedelta(minutes=int(found[1])):%H:%M}"'

    text = TIME_AFTER_MIDNIGHT.sub(clock_time, CRON_AFTER_MIDNIGHT.sub(cron, text))
    return text.replace("open: []", f"open: [{begins.date()}]").replace("/srv/inbox", json.dumps(str(inbox)))
