"""Gives a stored workflow or rule another name. Orders, counts and schedules refer to it by id, so they follow."""

from itertools import count

from orchestration import hooks
from orchestration.models import TABLES, Version, Workflow
from orchestration.principal import Principal

from . import audit


def rename(kind: str, old: str, new: str, principal: Principal) -> None:
    """The caller holds the lock on definitions, and has made sure that the new name is free."""
    TABLES[kind].objects.filter(name=old).update(name=new)
    Version.objects.filter(kind=kind, name=old).update(name=new)
    if kind == "workflow":
        Workflow.objects.filter(name=new).update(renamed=True)
        for listener in hooks.on_renamed:
            listener(old, new)
    workflow_id = Workflow.objects.get(name=new).id if kind == "workflow" else None
    audit.record(principal, "rename", kind, new, workflow_id=workflow_id, changes={"name": (old, new)})


def spare_name(kind: str, name: str) -> str:
    """Returns an unused name for a definition that has to give up its own."""
    candidates = (f"{name}-replaced{f'-{number}' if number > 1 else ''}" for number in count(1))
    return next(each for each in candidates if not TABLES[kind].objects.filter(name=each).exists())
