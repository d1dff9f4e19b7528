"""Stores what a workstation has found out about the files and commands that orders wait for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from django.conf import settings
from django.db.models import Q, QuerySet

from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine import history
from orchestration.engine.events import ConditionBroken, ConditionMet
from orchestration.engine.transition import Transition
from orchestration.engine.waits import WaitKind, condition_at
from orchestration.language import CommandCondition, Workflow
from orchestration.models import Wait, Workstation
from orchestration.store import CHUNK, UnitOfWork, conditions, refs_of
from orchestration.store.conditions import AwaitedFile as AwaitedFile
from orchestration.store.conditions import ConditionWait
from orchestration.store.conditions import awaited_files as awaited_files

from .conditions import announce, meet, waits_for
from .queue import STRANDED_AFTER
from .unprocessable import SetAside

ON_A_WORKSTATION = (WaitKind.FILE.value, WaitKind.COMMAND.value)
NO_WORKSTATION = "no workstation in"
_set_aside = SetAside()


def save_file_notes(notes: Mapping[str, str]) -> None:
    """Takes a note for each resource."""
    items = list(notes.items())
    for start in range(0, len(items), CHUNK):
        transactional(conditions.save_file_notes)(items[start : start + CHUNK])


def files_have_settled(resource: str, paths: str) -> bool:
    """Ends as many of the waits as fit into a transaction. Returns whether there were any."""
    orders = conditions.waiters_not_told(WaitKind.FILE, resource, None, _set_aside.orders(), CHUNK)
    _set_aside.try_all(orders, partial(_meet_file_waits, resource, paths))
    return bool(orders)


@transactional
def _meet_file_waits(resource: str, paths: str, orders: Sequence[int]) -> None:
    unit = UnitOfWork()
    unit.lock(refs_of(orders))
    for wait in waits_for(WaitKind.FILE, resource, orders):
        meet(unit, wait, found=paths)
        if unit.full:
            break
    unit.commit()


def files_are_unreadable(resource: str, problem: str) -> None:
    """Each wait gets one such error, even if the workstations of a pool each name another cause."""
    not_told = Q(problem="") | Q(problem__startswith=NO_WORKSTATION)
    _announce_to_all(Wait.objects.filter(not_told, kind=WaitKind.FILE.value, resource=resource), problem)


def announce_missing_workstations(patience: timedelta = STRANDED_AFTER) -> None:
    """Raises an error, once, for each wait that has had no live workstation for so long."""
    since = time.now() - patience
    for target in conditions.awaited_workstations():
        serving = [each for each in Workstation.objects.all() if each.serves(target)]
        if any(each.online or each.seen_at > since for each in serving):
            continue
        problem = f"{NO_WORKSTATION} '{target}' is online to look. Start one, or release this order"
        waits = Wait.objects.filter(kind__in=ON_A_WORKSTATION, workstation=target, started_at__lte=since)
        _announce_to_all(waits.exclude(problem=problem), problem)


def _announce_to_all(not_told: QuerySet[Wait], problem: str) -> None:
    while orders := list(not_told.exclude(order__in=_set_aside.orders()).values_list("order", flat=True)[:CHUNK]):
        _set_aside.try_all(orders, partial(_announce, not_told, problem))


@transactional
def _announce(not_told: QuerySet[Wait], problem: str, orders: Sequence[int]) -> None:
    unit = UnitOfWork()
    unit.lock(refs_of(orders))
    waits = not_told.filter(order__in=orders)
    for row in waits.values_list(*ConditionWait._fields):
        announce(unit, ConditionWait(*row), problem)
    waits.update(problem=problem)
    unit.commit()


@dataclass(frozen=True, eq=False)
class CommandTry:
    """A command that one worker is to run once."""

    order_id: int
    key: str
    started_at: datetime | None  # This tells the wait from a later one of the same step.
    condition: CommandCondition
    workflow: Workflow
    date: str
    variables: dict[str, str]
    workflow_id: int
    version_id: int


def claim_commands(workstations: Collection[str], most: int) -> list[CommandTry]:
    """Returns the commands whose time has come. No other worker gets them while `keep_claims` is called."""
    now, claimed = time.stamp(time.seconds()), list[CommandTry]()
    while not claimed and (orders := conditions.orders_to_look_at(workstations, now, _set_aside.orders(), most)):
        _set_aside.try_all(orders, lambda ids: claimed.extend(_claim(workstations, now, most - len(claimed), ids)))
    return claimed


@transactional
def _claim(workstations: Collection[str], now: str, most: int, orders: Sequence[int]) -> list[CommandTry]:
    unit, claimed = UnitOfWork(), []
    unit.lock(refs_of(orders))
    for wait in conditions.waits_to_look_at(orders, workstations, now)[:most]:
        order, row = unit.orders[wait.order_id], Wait.objects.filter(**wait.key)
        condition = condition_at(order.graph, wait.step)
        assert isinstance(condition, CommandCondition)
        if Transition(order).halted:  # Nothing runs for an order that is suspended or held.
            row.update(look_at=time.from_now(condition.every))
            continue
        row.update(look_at=time.from_now(settings.LEASE_SECONDS))
        started_at, workflow = row.get().started_at, order.graph.workflow
        of_order = order.date, order.variables, order.workflow_id, order.version_id
        claimed.append(CommandTry(order.id, wait.step, started_at, condition, workflow, *of_order))
    return claimed


def keep_claims(tries: Collection[CommandTry]) -> None:
    for each in tries:
        transactional(Wait.objects.filter(**_row_of(each)).update)(look_at=time.from_now(settings.LEASE_SECONDS))


def command_ended(tried: CommandTry, passed: bool, output: str, ending: str, broken: str) -> None:
    """`ending` is like "exit 1, on etl-2". `broken` says why the command can never pass, if that is so."""
    _set_aside.try_all([tried.order_id], lambda _: _command_ended(tried, passed, output, ending, broken))


@transactional
def _command_ended(tried: CommandTry, passed: bool, output: str, ending: str, broken: str) -> None:
    unit = UnitOfWork()
    unit.lock(refs_of([tried.order_id]))
    note = f"{output}\n[{ending}]".lstrip()
    next_look = time.from_now(tried.condition.every)
    if not Wait.objects.filter(**_row_of(tried)).update(look_at=next_look, note=note, problem=""):
        return  # The wait has ended while the command ran.
    order = unit.orders[tried.order_id]
    if passed:
        unit.apply(order, ConditionMet(tried.key, found=output))
    elif broken:
        last_look = history.LastLook(tried.condition.summary, output) if output else None
        unit.apply(order, ConditionBroken(tried.key, broken), last_look)
    unit.commit()


def _row_of(tried: CommandTry) -> dict[str, object]:
    return {"order": tried.order_id, "kind": WaitKind.COMMAND.value, "step": tried.key, "started_at": tried.started_at}
