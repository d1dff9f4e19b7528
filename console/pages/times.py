"""Times and durations in words."""

from contextvars import ContextVar
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django.conf import settings
from django.http import HttpRequest

from orchestration.db import time

# Says whether the page being made has a count of seconds, which keeps it from being reused for long.
shows_seconds = ContextVar("shows_seconds", default=False)


def zone_of(request: HttpRequest) -> ZoneInfo:
    """Returns the viewer's zone, which `live.js` leaves in a cookie. Order dates stay in the server's zone."""
    try:
        return ZoneInfo(request.COOKIES.get("zone", ""))
    except (KeyError, ValueError, OSError):
        return ZoneInfo(settings.TIME_ZONE)


def clock(moment: datetime, zone: ZoneInfo, seconds: bool = False) -> str:
    """Shows the day only if it is not today, and the year only if it is not this one."""
    local, today = moment.astimezone(zone), datetime.now(zone).date()
    day = (
        ""
        if local.date() == today
        else f"{local.day} {local:%b}{'' if local.year == today.year else f' {local.year}'} "
    )
    return f"{day}{local:%H:%M:%S}" if seconds else f"{day}{local:%H:%M}"


def rough(seconds: float) -> str:
    """Uses one unit, as in 40 s, 12 min, 2 h, 3 d."""
    if seconds < 120:
        shows_seconds.set(True)
    for size, unit, up_to in ((1, "s", 120), (60, "min", 120), (3600, "h", 48)):
        if seconds < size * up_to:
            return f"{max(0, int(seconds / size))} {unit}"
    return f"{int(seconds / 86400):,} d"


def since(moment: datetime) -> str:
    return rough((time.now() - moment).total_seconds())


def until(moment: datetime) -> str:
    seconds = (moment - time.now()).total_seconds()
    return f"in {rough(seconds + 0.999)}" if seconds > 0 else "now"


def took(span: timedelta | float | None) -> str:
    """Uses up to two units, as in 850ms, 51s, 4m 02s, 1h 05m."""
    if span is None:
        return ""
    seconds = max(0.0, span.total_seconds() if isinstance(span, timedelta) else span)
    if seconds < 1:
        return f"{int(seconds * 1000)}ms"
    if seconds < 60:
        return f"{seconds:.1f}s".replace(".0s", "s") if seconds < 10 else f"{int(seconds)}s"
    minutes, rest = divmod(int(seconds), 60)
    if minutes < 60:
        return f"{minutes}m {rest:02}s" if rest else f"{minutes}m"
    return f"{minutes // 60}h {minutes % 60:02}m" if minutes % 60 else f"{minutes // 60}h"
