"""Holds, circuit breakers, and what waits for them. A member sees the holds that reach one of their workflows."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from functools import cache, cached_property

from django.db.models import Count, Q, QuerySet

from orchestration.db import LARGEST_ID, time
from orchestration.engine.states import OrderState
from orchestration.engine.waits import WaitKind
from orchestration.language import Teams
from orchestration.models import Breaker, Hold, Wait
from orchestration.models.teams import teams_in_force
from orchestration.principal import Principal, Right, Role
from orchestration.refusals import Invalid, NotFound, hint
from orchestration.store.holds import id_in

from .counts import orders_in_each_state
from .footprint import visible_resources
from .paging import Page, PageRequest, page_oldest_first
from .visibility import sees_everything, visible, visible_workflows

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
    found = _visible_holds(who, Hold.objects.filter(id=number)).first() if 0 < number <= LARGEST_ID else None
    if found is None:
        raise NotFound(f"There is no hold {number}.")
    return found


def _visible_holds(who: Principal, holds: QuerySet[Hold]) -> QuerySet[Hold]:
    if sees_everything(who):
        return holds
    rows = list(holds.values_list("id", "workflow", "resource", "teams"))
    reach = HoldReach(who)
    return holds.filter(id__in=[number for number, *globs, teams in rows if reach.is_seen(*globs, tuple(teams))])


class HoldReach:
    """Tells whether holds reach what a member sees. It reads each thing when a hold first needs it."""

    def __init__(self, who: Principal) -> None:
        self._who = who
        self.is_seen = cache(self._is_seen)  # Many holds are alike.

    @cached_property
    def _workflows(self) -> list[str]:
        return list(visible_workflows(self._who).values_list("name", flat=True))

    @cached_property
    def _resources(self) -> list[str]:
        return _resource_names(self._who)

    @cached_property
    def _teams(self) -> Teams:
        return teams_in_force()

    def _is_seen(self, workflow_glob: str, resource_glob: str, teams: tuple[str, ...]) -> bool:
        reached = [name for name in self._workflows if not teams or self._teams.any_has(teams, name)]
        if resource_glob:
            return bool(reached) and any(fnmatchcase(name, resource_glob) for name in self._resources)
        return any(fnmatchcase(name, workflow_glob) for name in reached)


def _open_holds() -> QuerySet[Hold]:
    return Hold.objects.filter(ended=False).exclude(ends_at__lte=time.now())


def list_holds(who: Principal, request: PageRequest, ended_too: bool = False) -> Page[HoldLoad]:
    """Lists the holds that are active or planned, oldest first."""
    holds = _visible_holds(who, Hold.objects.all() if ended_too else _open_holds())
    page = page_oldest_first(holds.order_by("id"), request)
    waiting = _waiting(who, WaitKind.HOLD) if page.items else {}
    return page.with_items([HoldLoad(hold, waiting.get(hold.id, 0)) for hold in page.items])


def hold_load(who: Principal, number: int) -> HoldLoad:
    return HoldLoad(get_hold(who, number), _waiting(who, WaitKind.HOLD)[number])


def last_ended_holds(who: Principal, count: int) -> list[Hold]:
    ended = Hold.objects.filter(Q(ended=True) | Q(ends_at__lte=time.now()))
    return list(_visible_holds(who, ended).order_by("-id")[:count])


def current_holds(who: Principal, most: int) -> list[Hold]:
    """Returns the holds that are active or begin within a day, the earliest first."""
    current = _open_holds().filter(starts_at__lte=time.now() + SHOWN_AHEAD)
    return list(_visible_holds(who, current).order_by("starts_at", "id")[:most])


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
    known = list(visible_workflows(who).values_list("name", flat=True)) if workflow_glob else _resource_names(who)
    names = sorted(name for name in known if fnmatchcase(name, glob))
    if not names:
        raise Invalid(f"No {noun} matches '{glob}', so nothing would be held.{hint(glob, known)}")
    return names


def teams_held_by(who: Principal, workflow_glob: str, resource_glob: str) -> list[str]:
    """Returns the teams to which a hold by this principal is limited. With none, it is not limited."""
    if who.has_role(Role.OPERATOR):
        return []
    operated = [each for each in who.memberships if each.right >= Right.OPERATE]
    in_each_team = {each.team.name: replace(who, role=Role.MEMBER, memberships=(each,)) for each in operated}
    reached = [team for team, one in in_each_team.items() if HoldReach(one).is_seen(workflow_glob, resource_glob, ())]
    return reached or list(in_each_team)


def _resource_names(who: Principal) -> list[str]:
    return list(visible_resources(who).filter(retired=False).order_by("name").values_list("name", flat=True))


def orders_under_way(who: Principal, workflows: Sequence[str]) -> int:
    """Returns how many orders of these workflows have a job that is running or ready."""
    wanted = set(workflows)
    ids = [number for number, name in visible_workflows(who).values_list("id", "name") if name in wanted]
    return orders_in_each_state(who, ids).get(OrderState.RUNNING, 0)
