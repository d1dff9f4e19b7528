"""Finds the workflows that orders call."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from orchestration.db import sql
from orchestration.models import Version, Workflow
from orchestration.models.workflows import graph_of

from .orders import OrderRef


class Callee(NamedTuple):
    name: str
    id: int
    version_id: int
    enabled: bool


def callees_named(names: Collection[str]) -> list[Callee]:
    statement = f"SELECT {', '.join(Callee._fields)} FROM orchestration_workflow WHERE name IN {{texts}}"
    found = sql.select(Callee, statement, list(names))
    return found + [callee for name in {*names} - {each.name for each in found} for callee in _formerly_named(name)]


def _formerly_named(name: str) -> list[Callee]:
    """An open order goes on with its own version, which may call a workflow that has since been renamed or removed."""
    versions = Version.objects.filter(kind="workflow", name__in=Workflow.objects.filter(renamed=True).values("name"))
    present_name = versions.filter(data__workflow=name).order_by("id").values_list("name", flat=True).last()
    return [Callee(*row) for row in Workflow.objects.filter(name=present_name).values_list(*Callee._fields)]


def limited_workflows_of_families(refs: Collection[OrderRef]) -> set[int]:
    """Returns the workflows with `serial` or `max_parallel` that an event in these orders' families may concern.

    They are locked ahead of the orders only to avoid deadlocks. Admission locks any that is missing here.
    """
    if not sql.POSTGRES:
        return set()
    versions = {(ref.workflow, ref.version) for ref in refs}
    if roots := {ref.root for ref in refs if ref.root != ref.id}:
        versions.update(sql.query("SELECT workflow_id, version_id FROM orchestration_order WHERE id IN {ids}", roots))
    return limited_workflows(versions)


def limited_workflows(workflows_and_versions: Iterable[tuple[int, int]]) -> set[int]:
    """Returns those with `serial` or `max_parallel`, among these workflows and all that they call, however deep."""
    limited, seen = set[int](), set[str]()
    while True:
        called = set[str]()
        for workflow, version in workflows_and_versions:
            graph = graph_of(version)
            called |= graph.called_workflows - seen
            if graph.limits_orders:
                limited.add(workflow)
        if not called:
            return limited
        seen |= called
        workflows_and_versions = [(callee.id, callee.version_id) for callee in callees_named(called)]
