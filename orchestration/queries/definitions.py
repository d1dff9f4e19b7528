"""Stored definitions, found by name."""

from collections.abc import Callable, Collection
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import Q, QuerySet

from orchestration import language
from orchestration.engine.variables import check_text
from orchestration.models import TABLES, Rule, Version, Workflow
from orchestration.principal import Principal, Right, Role
from orchestration.refusals import Invalid, NotFound, hint

from .filters import LONGEST_NAME, no_such_workflow
from .footprint import visible_calendars, visible_resources
from .visibility import sees_everything, visible_rules, visible_workflows

_SEEN_BY_MEMBERS: dict[str, Callable[[Principal], QuerySet[Any]]] = {
    "workflow": visible_workflows,
    "restart_rule": visible_rules,
    "calendar": visible_calendars,
    "resource": visible_resources,
}


def get_workflow(who: Principal, name: str, retired_too: bool = False) -> Workflow:
    return get_workflows(who, [name], retired_too)[name]


def find_workflow(who: Principal, name: str) -> Workflow | None:
    """Also finds a workflow that was removed."""
    return visible_workflows(who).filter(name=name).first()


def get_workflows(who: Principal, names: Collection[str], retired_too: bool = False) -> dict[str, Workflow]:
    for name in names:
        check_text("The workflow's name", name, LONGEST_NAME)
    found = visible_workflows(who).in_bulk(names, field_name="name")
    for name in names:
        if name not in found:
            raise no_such_workflow(who, name)
        if found[name].retired and not retired_too:
            raise NotFound(f"The workflow {name} was removed. Apply its file again to bring it back.")
    return found


def workflow_definition(who: Principal, name: str) -> language.Workflow | None:
    """Returns the newest definition, or None if there is no such workflow or it was removed."""
    workflow = visible_workflows(who).filter(name=name, retired=False).first()
    return workflow.graph.workflow if workflow else None


def get_rule(who: Principal, name: str) -> Rule:
    check_text("The rule's name", name, LONGEST_NAME)
    rules = visible_rules(who).filter(retired=False)
    if rule := rules.select_related("version").filter(name=name).first():
        return rule
    raise NotFound(f"There is no restart rule '{name}'.{hint(name, rules.values_list('name', flat=True))}")


def newest_version(who: Principal, name: str, kind: str | None = None) -> Version:
    """Returns the newest version of the definition with this name. `kind` is needed where two kinds share it."""
    check_text("The name", name, LONGEST_NAME)
    versions = _visible_versions(who, [kind] if kind else language.KINDS)
    kinds = sorted(set(versions.filter(name=name).values_list("kind", flat=True)))
    if not kinds:
        near = hint(name, versions.values_list("name", flat=True).distinct())
        raise NotFound(f"There is no definition '{name}'.{near}")
    if len(kinds) > 1:
        raise Invalid(f"'{name}' names more than one kind of definition. Say which: {' or '.join(kinds)}.")
    return versions.filter(name=name).latest("number")


def versions_in_force(who: Principal) -> list[Version]:
    """Returns the newest version of every definition that is not removed, by name."""
    named = [Q(id__in=table.objects.filter(retired=False).values("version")) for table in TABLES.values()]
    settings = Version.objects.filter(kind="notifications").order_by("-number").values("id")[:1]
    in_force = _visible_versions(who, language.KINDS).filter(reduce(or_, named, Q(id__in=settings)))
    return list(in_force.defer("data").order_by("name"))


def find_version(who: Principal, kind: str, name: str, number: int | None = None) -> Version | None:
    """Returns the definition's version with this number, by default the newest."""
    versions = _versions_of(who, kind, name)
    return (versions if number is None else versions.filter(number=number)).first()


def versions_around(who: Principal, kind: str, name: str, number: int, count: int) -> list[Version]:
    """Returns up to `count` versions near this number, newest first and without their text."""
    return list(_versions_of(who, kind, name).defer("source").filter(number__lte=number + count // 2)[:count])


def _versions_of(who: Principal, kind: str, name: str) -> QuerySet[Version]:
    return _visible_versions(who, [kind]).filter(name=name).defer("data").order_by("-number")


def _visible_versions(who: Principal, kinds: Collection[str]) -> QuerySet[Version]:
    """Only admins see the teams, and no member sees the notification settings."""
    versions = Version.objects.filter(kind__in=[kind for kind in kinds if kind != "team" or who.has_role(Role.ADMIN)])
    if sees_everything(who):
        return versions
    named = [
        Q(kind=kind, name__in=rows(who).values("name")) for kind, rows in _SEEN_BY_MEMBERS.items() if kind in kinds
    ]
    own_teams = [team.name for team in who.teams_with(Right.VIEW)]
    from_before_it_was_theirs = Q(kind="restart_rule") & ~Q(team__in=own_teams)
    return versions.filter(reduce(or_, named, Q(id=0))).exclude(from_before_it_was_theirs)
