"""What is usual for a workflow: how long its jobs take, which way its orders go, and when awaited things arrive."""

from collections.abc import Mapping, Sequence
from statistics import median

from msgspec import Struct, field

from .outline import Choice, Job, Loop, Step, every_step

SAMPLES = 7  # The median of so many follows a lasting change after four orders, and ignores three odd ones.
WIDEST_SPREAD_OF_STARTS = 2 * 3600  # Orders that start further apart than this have no usual time of day.


class Arrival(Struct, array_like=True):
    """When something came, in seconds after the order's start and after the beginning of its business day."""

    after_start: float
    after_day_begins: float


class PastOrder(Struct):
    """What one finished order, with its branches, shows."""

    id: int
    started: float  # This is in seconds after the beginning of its business day.
    seconds: dict[str, list[float]] = field(default_factory=dict)  # These are the successful runs of each job.
    steps_run: set[str] = field(default_factory=set)
    widths: dict[str, int] = field(default_factory=dict)  # Each for_each that ran had so many children.
    arrivals: dict[str, Arrival] = field(default_factory=dict)  # The key is a condition's summary.


class Samples(Struct, omit_defaults=True):
    """The newest few observations of each kind, oldest first. It is stored as JSON, so a new field needs a default."""

    orders: list[int] = field(default_factory=list)  # These have been looked at.
    starts: list[float] = field(default_factory=list)
    seconds: dict[str, list[float]] = field(default_factory=dict)
    then_taken: dict[str, list[float]] = field(default_factory=dict)  # Each is 1 or 0.
    widths: dict[str, list[float]] = field(default_factory=dict)
    arrivals: dict[str, list[Arrival]] = field(default_factory=dict)

    def add(self, order: PastOrder, steps: Sequence[Step]) -> None:
        self.orders = [*self.orders, order.id][-2 * SAMPLES :]
        self.starts = [*self.starts, order.started][-SAMPLES:]
        _append(self.seconds, {job: round(median(runs), 3) for job, runs in order.seconds.items()})
        _append(self.then_taken, _choices_made(order, steps))
        _append(self.widths, order.widths)
        for awaited, arrival in order.arrivals.items():
            self.arrivals[awaited] = [*self.arrivals.get(awaited, []), arrival][-SAMPLES:]


def _append(samples: dict[str, list[float]], new: Mapping[str, float]) -> None:
    for key, value in new.items():
        samples[key] = [*samples.get(key, []), value][-SAMPLES:]


def _choices_made(order: PastOrder, steps: Sequence[Step]) -> dict[str, float]:
    """An `if` leaves no trace of its own, so the jobs that ran tell which way the order went."""
    made = {}
    for choice in (step for step in every_step(steps) if isinstance(step, Choice)):
        jobs = {name: {job.key for job in every_step(arm) if isinstance(job, Job)} for name, arm in choice.arms.items()}
        if jobs["then"]:
            made[choice.key] = float(not jobs["then"].isdisjoint(order.steps_run))
        elif jobs["else"]:
            made[choice.key] = float(jobs["else"].isdisjoint(order.steps_run))
    return made


class UsualArrival(Struct):
    seconds: float
    by_the_clock: bool  # It is counted from the beginning of the business day, and not from the order's start.


class Usual(Struct):
    """The medians of a workflow's samples."""

    start: float | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    then_taken: dict[str, bool] = field(default_factory=dict)
    widths: dict[str, int] = field(default_factory=dict)
    arrivals: dict[str, UsualArrival] = field(default_factory=dict)

    def seconds_of(self, job: Job) -> float | None:
        return self.seconds.get(job.name, job.usually)

    def width_of(self, loop: Loop) -> int | None:
        return self.widths.get(loop.key, loop.default_width or None)


def usual_of(samples: Samples) -> Usual:
    starts_are_regular = samples.starts and _spread(samples.starts) <= WIDEST_SPREAD_OF_STARTS
    return Usual(
        median(samples.starts) if starts_are_regular else None,
        {job: median(values) for job, values in samples.seconds.items()},
        {key: median(values) >= 0.5 for key, values in samples.then_taken.items()},
        {key: round(median(values)) for key, values in samples.widths.items()},
        {awaited: _usual_arrival(arrivals) for awaited, arrivals in samples.arrivals.items()},
    )


def _usual_arrival(arrivals: list[Arrival]) -> UsualArrival:
    """A partner's file comes at a time of day, but a reply comes some time after the order began. The steadier wins."""
    after_start, by_the_clock = [each.after_start for each in arrivals], [each.after_day_begins for each in arrivals]
    if _spread(by_the_clock) < _spread(after_start):
        return UsualArrival(median(by_the_clock), by_the_clock=True)
    return UsualArrival(median(after_start), by_the_clock=False)


def _spread(values: list[float]) -> float:
    middle = median(values)
    return median(abs(value - middle) for value in values)
