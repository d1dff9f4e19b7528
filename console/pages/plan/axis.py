"""The plan's time axis, and the shapes that are drawn on it. Times are in seconds since 1970."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from math import ceil, floor
from typing import NamedTuple
from zoneinfo import ZoneInfo

MINUTE, HOUR, DAY = 60, 3600, 86400
STEPS = [minutes * MINUTE for minutes in (1, 2, 5, 10, 15, 30)] + [hours * HOUR for hours in (1, 2, 3, 4, 6, 12)]
MOST_STEPS = 10
SHORTEST_SPAN = 4 * MINUTE
# These are percentages of the axis. The margin leaves room for the first and the last label.
MARGIN, THINNEST_BAR = 5.0, 0.5
# Other labels keep so many percent away from that of the present moment, for each of its characters and their own.
ROOM_PER_CHARACTER = 0.85
# A folded row has at most this many marks, however many starts it has.
MOST_MARKS = 100


class Tick(NamedTuple):
    x: float
    label: str  # This is empty where the label of the present moment would cover it.
    minor: bool  # A phone has room for every other label only.


@dataclass(frozen=True)
class Axis:
    first: float
    last: float
    step: int
    now: float
    zone: ZoneInfo

    @classmethod
    def covering(cls, moments: Iterable[float], now: float, zone: ZoneInfo) -> "Axis":
        """Both ends lie on round times of the viewer's clock, so the axis stands still while the forecast moves."""
        known = list(moments) or [now]
        first = min(known)
        last = max(*known, first + SHORTEST_SPAN)
        in_days = ceil((last - first) / MOST_STEPS / DAY) * DAY
        step = next((each for each in STEPS if each * MOST_STEPS >= last - first), in_days)
        offset = _utc_offset(first, zone)
        rounded = floor((first + offset) / step) * step - offset, ceil((last + offset) / step) * step - offset
        return cls(*rounded, step, now, zone)

    def x(self, moment: float) -> float:
        """Returns a percentage. A moment beyond the axis lies on its edge."""
        share = (moment - self.first) / (self.last - self.first)
        return round(min(max(MARGIN + share * (100 - 2 * MARGIN), 0), 100), 2)

    def shows(self, moment: float) -> bool:
        return 0 < self.x(moment) < 100

    @property
    def present(self) -> Tick | None:
        label = datetime.fromtimestamp(self.now, self.zone).strftime("%H:%M" if self.step > MINUTE else "%H:%M:%S")
        return Tick(self.x(self.now), label, False) if self.first <= self.now <= self.last else None

    @property
    def ticks(self) -> list[Tick]:
        found, present = [], self.present
        for number in range(round((self.last - self.first) / self.step) + 1):
            moment = self.first + number * self.step
            x, local = self.x(moment), datetime.fromtimestamp(moment, self.zone)
            distance = abs(x - present.x) if present else 100
            label = f"{local.day} {local:%b}" if self.step >= DAY else f"{local:%H:%M}"
            room = ROOM_PER_CHARACTER * (len(label) + len(present.label)) if present else 0
            is_minor = number % 2 == 1 or distance < 1.6 * room
            found.append(Tick(x, "" if distance < room else label, is_minor))
        return found

    def bar(self, classes: str, start: float, end: float, title: str) -> str:
        left, right = self.x(start), self.x(end)
        if right == 0 or left == 100:
            return ""
        place = f'x="{left}%" y="50%" width="{max(right - left, THINNEST_BAR):.2f}%" height="12" rx="2.5"'
        return f'<rect class="{classes}" {place}><title>{title}</title></rect>'

    def dots(self, classes: str, start: float, end: float) -> str:
        left, right = self.x(start), self.x(end)
        if right - left < THINNEST_BAR:
            return ""
        return f'<line class="dots {classes}" x1="{left}%" x2="{right}%" y1="50%" y2="50%"/>'

    def sign(self, name: str, tone: str, moment: float, title: str) -> str:
        """`name` is a shape in plan/shapes.html."""
        if not self.shows(moment):
            return ""
        return f'<use class="sign {tone}" href="#{name}" x="{self.x(moment)}%" y="50%"><title>{title}</title></use>'

    def marks(self, starts: Iterable[tuple[float, str]]) -> str:
        """Draws a mark for each start, in its tone. Of starts that are too close to tell apart, the last one shows."""
        per_second = MOST_MARKS / (self.last - self.first)
        places = {round((moment - self.first) * per_second): tone for moment, tone in starts}
        by_tone: dict[str, str] = {}
        for place, tone in places.items():
            if 0 <= place <= MOST_MARKS:
                by_tone[tone] = f"{by_tone.get(tone, '')}M{self.x(self.first + place / per_second)} 0v1"
        paths = "".join(f'<path class="{tone}" d="{path}"/>' for tone, path in by_tone.items())
        return f'<svg class="marks" y="33%" height="34%" viewBox="0 0 100 1" preserveAspectRatio="none">{paths}</svg>'


def _utc_offset(moment: float, zone: ZoneInfo) -> float:
    offset = datetime.fromtimestamp(moment, zone).utcoffset()
    return offset.total_seconds() if offset else 0
