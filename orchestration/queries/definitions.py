"""Definitions by name."""

from collections.abc import Collection

from orchestration import language
from orchestration.engine.variables import check_text
from orchestration.models import Rule, Version, Workflow
from orchestration.refusals import Invalid, NotFound, hint

LONGEST_NAME = 1000


def workflow_named(name: str, retired_too: bool = False) -> Workflow:
    return workflows_named([name], retired_too)[name]


def workflows_named(names: Collection[str], retired_too: bool = False) -> dict[str, Workflow]:
    for name in names:
        check_text("The workflow's name", name, LONGEST_NAME)
    found = Workflow.objects.in_bulk(names, field_name="name")
    for name in names:
        if name not in found:
            known = Workflow.objects.filter(retired=False).values_list("name", flat=True)
            raise NotFound(f"There is no workflow '{name}'.{hint(name, known)}")
        if found[name].retired and not retired_too:
            raise NotFound(f"The workflow {name} was removed. Apply its file again to bring it back.")
    return found


def stored_workflow(name: str) -> language.Workflow | None:
    workflow = Workflow.objects.filter(name=name, retired=False).first()
    return workflow.graph.workflow if workflow else None


def rule_named(name: str) -> Rule:
    check_text("The rule's name", name, LONGEST_NAME)
    rules = Rule.objects.filter(retired=False)
    if rule := rules.filter(name=name).first():
        return rule
    raise NotFound(f"There is no restart rule '{name}'.{hint(name, rules.values_list('name', flat=True))}")


def newest(name: str, kind: str | None = None) -> Version:
    """The newest version of whatever has this name."""
    check_text("The name", name, LONGEST_NAME)
    versions = Version.objects.filter(kind__in=[kind] if kind else language.KINDS)
    kinds = sorted(set(versions.filter(name=name).values_list("kind", flat=True)))
    if not kinds:
        near = hint(name, versions.values_list("name", flat=True).distinct())
        raise NotFound(f"There is no definition '{name}'.{near}")
    if len(kinds) > 1:
        raise Invalid(f"'{name}' names more than one kind of definition. Say which: {' or '.join(kinds)}.")
    return versions.filter(name=name).latest("number")
