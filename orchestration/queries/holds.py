"""Holds, circuit breakers, and what waits for them. A hold belongs to no one workflow, so everybody sees all."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from django.db.models import Count, Q, QuerySet

from orchestration.db import LARGEST_ID, time
from orchestration.engine.states import OrderState
from orchestration.engine.waits import WaitKind
from orchestration.models import Breaker, Hold, Resource, Wait
from orchestration.principal import Principal
from orchestration.refusals import Invalid, NotFound, hint
from orchestration.store.holds import id_in

from .counts import orders_in_each_state
from .paging import Page, PageRequest, page_oldest_first
from .visibility import visible, visible_workflows

SHOWN_AHEAD = timedelta(days=1)


@dataclass
class HoldLoad:
    hold: Hold
    waiting: int  # So many jobs wait for its end.


@dataclass
class OpenBreaker:
    opened_at: datetime
    jobs: list[tuple[str, str]]  # Each is a workflow's name and one of its jobs.
    waiting: int


def get_hold(who: Principal, number: int) -> Hold:
    found = Hold.objects.filter(id=number).first() if 0 < number <= LARGEST_ID else None
    if found is None:
        raise NotFound(f"There is no hold {number}.")
    return found


def _open_holds() -> QuerySet[Hold]:
    return Hold.objects.filter(ended=False).exclude(ends_at__lte=time.now())


def list_holds(who: Principal, request: PageRequest, ended_too: bool = False) -> Page[HoldLoad]:
    """Lists the holds that are active or planned, oldest first."""
    page = page_oldest_first((Hold.objects.all() if ended_too else _open_holds()).order_by("id"), request)
    waiting = _waiting(who, WaitKind.HOLD) if page.items else {}
    return page.with_items([HoldLoad(hold, waiting.get(hold.id, 0)) for hold in page.items])


def hold_load(who: Principal, number: int) -> HoldLoad:
    return HoldLoad(get_hold(who, number), _waiting(who, WaitKind.HOLD)[number])


def last_ended_holds(who: Principal, count: int) -> list[Hold]:
    return list(Hold.objects.filter(Q(ended=True) | Q(ends_at__lte=time.now())).order_by("-id")[:count])


def current_holds(who: Principal, most: int) -> list[Hold]:
    """Returns the holds that are active or begin within a day, the earliest first."""
    return list(_open_holds().filter(starts_at__lte=time.now() + SHOWN_AHEAD).order_by("starts_at", "id")[:most])


def holds_by_id(ids: Collection[int]) -> dict[int, Hold]:
    return Hold.objects.in_bulk(ids)


def _waiting(who: Principal, kind: WaitKind) -> Counter[int]:
    """Returns how many jobs wait, by the id of the hold or the rule."""
    waits, counts = visible(who, Wait.objects.filter(kind=kind.value), "order__workflow_id"), Counter[int]()
    for name, count in waits.values_list("resource").annotate(Count("order_id")):
        counts[id_in(name)] += count
    return counts


def waiting_behind_breakers(who: Principal) -> Counter[int]:
    """Returns how many jobs wait, by the rule's id."""
    return _waiting(who, WaitKind.BREAKER)


def open_breakers(who: Principal) -> dict[int, OpenBreaker]:
    """Returns the open circuit breakers by their rules' ids."""
    rows = visible(who, Breaker.objects.order_by("id")).values_list("rule_id", "opened_at", "workflow__name", "job")
    waiting = waiting_behind_breakers(who) if rows else Counter[int]()
    found: dict[int, OpenBreaker] = {}
    for rule, opened_at, workflow, job in rows:
        found.setdefault(rule, OpenBreaker(opened_at, [], waiting[rule])).jobs.append((workflow, job))
    return found


def names_held_by(who: Principal, workflow_glob: str, resource_glob: str) -> list[str]:
    """Returns the names that the one glob given matches. A glob that matches none is refused, as a likely typo."""
    noun, glob = ("workflow", workflow_glob) if workflow_glob else ("resource", resource_glob)
    known = list(visible_workflows(who).values_list("name", flat=True)) if workflow_glob else _resource_names()
    names = sorted(name for name in known if fnmatchcase(name, glob))
    if not names:
        raise Invalid(f"No {noun} matches '{glob}', so nothing would be held.{hint(glob, known)}")
    return names


def _resource_names() -> list[str]:
    return list(Resource.objects.filter(retired=False).order_by("name").values_list("name", flat=True))


def orders_under_way(who: Principal, workflows: Sequence[str]) -> int:
    """Returns how many orders of these workflows have a job that is running or ready."""
    wanted = set(workflows)
    ids = [number for number, name in visible_workflows(who).values_list("id", "name") if name in wanted]
    return orders_in_each_state(who, ids).get(OrderState.RUNNING, 0)
