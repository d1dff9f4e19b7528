"""Keeps the forecast and each day's plan for as long as they may be used, and shares the large ones.

A small one is worked out again whenever anything has moved, so it is always exact. A large one is stored for all
processes and serves for some seconds. A change to a definition, a hold or a planned start outdates both at once.
"""

import gc
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
from django.db import OperationalError, transaction

from orchestration.db import time
from orchestration.models import StoredPlan
from orchestration.store import plan

from .catalog import catalog, lock

T = TypeVar("T")
FORECAST = "forecast"  # This is the key of the forecast. A day's plan has its date.
FORMAT = 1  # Raise this when a stored struct changes, so that no process reads the copy of another release.
OLDEST = 10.0  # seconds
# A size counts tasks and rows, each of which takes about ten microseconds.
SMALL = 2000
# While orders move, a copy is kept this long for each unit of its size. Making copies then takes 1/30 of the time.
SECONDS_KEPT_FOR_EACH = 0.0003
# A very large copy may be older than OLDEST, by this rate. Making copies then takes at most a fifth of the time.
SECONDS_ALLOWED_FOR_EACH = 0.00005
SAY_WANTED_EVERY = 20
MOST_KEPT = 6


@dataclass
class Copy(Generic[T]):
    value: T
    made_at: float
    size: int
    revision: str = ""
    activity: str = ""
    said_wanted_at: float = 0


def revision_of(stamp: plan.Stamp) -> str:
    return f"{FORMAT} {stamp.revision} {stamp.decisions}"


def longest_life(size: int) -> float:
    return max(OLDEST, size * SECONDS_ALLOWED_FOR_EACH)


def life_while_orders_move(size: int) -> float:
    return 0 if size < SMALL else min(size * SECONDS_KEPT_FOR_EACH, longest_life(size))


_kept: dict[str, Copy[Any]] = {}


def get(
    key: str, kind: type[T], make: Callable[[float], Copy[T]], since: float = 0, for_reader: bool = True
) -> Copy[T]:
    """Returns a copy that may still be used, and that was not made before `since`. `make` is given the time."""
    stamp, now = plan.stamp(), time.seconds()
    revision = revision_of(stamp)

    def may_be_used(copy: Copy[Any] | StoredPlan | None) -> bool:
        if copy is None or copy.revision != revision or copy.made_at < since:
            return False
        life = longest_life(copy.size) if copy.activity == stamp.activity else life_while_orders_move(copy.size)
        return abs(now - copy.made_at) < life

    copy = _kept.get(key)
    if not may_be_used(copy):
        with lock, _without_garbage_collection():
            copy = _kept.get(key)  # Another thread may have made it meanwhile.
            if not may_be_used(copy):
                stored = StoredPlan.objects.filter(key=key).defer("data").first()
                copy = _load(key, kind) if may_be_used(stored) else None
            if copy is None:
                catalog.bring_up_to_date(stamp.revision)
                copy = make(time.seconds())
                copy.revision, copy.activity = revision, copy.activity or stamp.activity
                _store(key, copy, replaces_one=stored is not None)
            _keep(key, copy)
    assert copy
    if for_reader and copy.size >= SMALL and now - copy.said_wanted_at > SAY_WANTED_EVERY:
        copy.said_wanted_at = now
        with suppress(OperationalError), transaction.atomic():
            StoredPlan.objects.filter(key=key).update(wanted_at=now)
    return copy


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Python would search the growing network again and again for cycles, which takes as long as the forecast."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def stored_copy(key: str, kind: type[T]) -> Copy[T] | None:
    """Returns the shared copy however old it is, and makes none."""
    made_at, copy = StoredPlan.objects.filter(key=key).values_list("made_at", flat=True).first(), _kept.get(key)
    if made_at is None or (copy and copy.made_at == made_at):
        return copy if made_at else None
    if copy := _load(key, kind):
        with lock:
            _keep(key, copy)
    return copy


def _keep(key: str, copy: Copy[Any]) -> None:
    if before := _kept.pop(key, None):
        copy.said_wanted_at = before.said_wanted_at if before.size >= SMALL else 0
    _kept[key] = copy
    if len(_kept) > MOST_KEPT:
        del _kept[next(each for each in _kept if each != FORECAST)]


def _load(key: str, kind: type[T]) -> Copy[T] | None:
    if row := StoredPlan.objects.filter(key=key, revision__startswith=f"{FORMAT} ").first():
        value = msgspec.msgpack.decode(zlib.decompress(row.data), type=kind)
        return Copy(value, row.made_at, row.size, row.revision, row.activity)
    return None


def _store(key: str, copy: Copy[Any], replaces_one: bool) -> None:
    """The plan can be read even while nothing can be written, as on a full disk."""
    if copy.size < SMALL and not replaces_one:
        return
    fields = {"revision": copy.revision, "activity": copy.activity, "made_at": copy.made_at, "size": copy.size}
    row = StoredPlan(key=key, data=zlib.compress(msgspec.msgpack.encode(copy.value), 1), **fields)
    with suppress(OperationalError), transaction.atomic():
        if copy.size < SMALL:
            StoredPlan.objects.filter(key=key).delete()
        else:
            changed = [*fields, "data"]
            StoredPlan.objects.bulk_create([row], update_conflicts=True, unique_fields=["key"], update_fields=changed)
