"""Reads the start time that a person typed into the Submit dialog or gave to `orchmon submit`."""

import re
from datetime import datetime

_DAY_AND_TIME = re.compile(r"[0-9W-]+[Tt ][0-9]{2}")


def check_has_time_of_day(text: str) -> None:
    """Raises ValueError for a day alone, which Python and Django would both take for midnight."""
    if not _DAY_AND_TIME.match(text.strip()):
        raise ValueError(f"{text[:60]!r} is not a time such as 2027-01-31T02:30. Give a day and a time of day.")


def parse_start_time(text: str) -> datetime:
    """The result has no zone unless the text has an offset."""
    check_has_time_of_day(text)
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"{text[:60]!r} is not a time such as 2027-01-31T14:30, on the 24-hour clock.") from None
