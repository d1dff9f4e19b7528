"""Finds what refers to a definition, so that removing, renaming or editing it breaks nothing unnoticed.

A new way to name one definition in another needs only a line in `_references_in`.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from orchestration import language
from orchestration.language.calls import calls_in, misfits
from orchestration.language.need_checks import needs_in
from orchestration.language.steps import Call
from orchestration.language.triggers import WorkflowTrigger
from orchestration.language.wait_checks import awaited_by
from orchestration.models import TABLES, Rule, Version, Workflow
from orchestration.models.teams import teams_in_force
from orchestration.principal import Principal, Right, Role
from orchestration.refusals import WrongState

from . import triggers

MOST_NAMED = 5


@dataclass(frozen=True)
class Reference:
    description: str
    name: str  # This is a glob, unless the reference is essential.
    job: str = ""
    essential: bool = True  # The definition that holds it cannot work without what it names.
    by_signature: bool = False
    kind: str = "workflow"
    call: Call | None = None


def refuse_broken(names: Collection[str], principal: Principal, kind: str = "workflow") -> None:
    """Call it once these definitions are changed, renamed or removed, in the same transaction."""
    triggers.refuse_shared_webhooks(principal)
    if not names:
        return
    in_force = TABLES[kind].objects.filter(name__in=names, retired=False)
    targets = {row.name: row.version.definition for row in in_force.select_related("version")}
    broken = [
        each.description + "".join(f" ({misfit})" for misfit in _misfits(each, targets.get(each.name))[:1])
        if _may_view(principal, holder)
        else f"a workflow that you may not view relies on {each.name}"
        for holder, each in _all_references()
        if each.essential and each.kind == kind and each.name in names and not _is_met(each, targets.get(each.name))
    ]
    if broken:
        raise WrongState(f"This would break another definition: {listed(broken)}")


def listed(obstacles: Sequence[str]) -> str:
    """Returns the end of a refusal: the first few obstacles, and what to do about them."""
    obstacles = list(dict.fromkeys(obstacles))
    more = f"; and {len(obstacles) - MOST_NAMED} more" if len(obstacles) > MOST_NAMED else ""
    return f"{'; '.join(obstacles[:MOST_NAMED])}{more}. Change that first, or in one apply."


def lost_by_renaming(old: str, new: str, principal: Principal) -> list[str]:
    """Describes the rules, channels and teams that select the workflow by its old name, and miss it from now on."""
    lost = [
        each.description
        for holder, each in _all_references()
        if not each.essential and fnmatchcase(old, each.name) and (each.by_signature or not fnmatchcase(new, each.name))
        if _may_view(principal, holder)
    ]
    teams = teams_in_force() if principal.has_role(Role.ADMIN) else language.Teams([])
    return lost + [f"the team {team.name}" for team in teams if team.has_workflow(old) and not team.has_workflow(new)]


def _may_view(principal: Principal, holder: Version) -> bool:
    if holder.kind == "workflow":
        return principal.may(Right.VIEW, holder.name)
    return principal.may_in_team(Right.VIEW, holder.team)


def _is_met(reference: Reference, target: language.Definition | None) -> bool:
    if reference.job:
        return isinstance(target, language.Workflow) and reference.job in target.jobs
    return target is not None and not _misfits(reference, target)


def _misfits(reference: Reference, target: language.Definition | None) -> list[str]:
    return list(misfits(reference.call, target)) if reference.call and isinstance(target, language.Workflow) else []


def _all_references() -> Iterator[tuple[Version, Reference]]:
    """Yields each reference with the version that holds it."""
    versions = [
        *Version.objects.filter(id__in=Workflow.objects.filter(retired=False).values("version")).order_by("name"),
        *Version.objects.filter(id__in=Rule.objects.filter(retired=False).values("version")).order_by("name"),
        *Version.objects.filter(kind="notifications").order_by("-number")[:1],
    ]
    for version in versions:
        yield from ((version, each) for each in _references_in(version.name, version.definition))
        if version.kind == "restart_rule" and version.team:
            yield (
                version,
                Reference(f"the restart rule {version.name} belongs to {version.team}", version.team, kind="team"),
            )


def _references_in(name: str, definition: language.Definition) -> Iterator[Reference]:
    match definition:
        case language.Workflow():
            for calendar in dict.fromkeys(calendar for _, calendar in definition.calendar_references()):
                yield Reference(f"{name} uses the calendar {calendar}", calendar, kind="calendar")
            for _, condition in awaited_by(definition):
                if condition.workflow != name:
                    yield Reference(f"{name} waits for {condition.summary}", condition.workflow, condition.job or "")
            for _, call in calls_in(definition):
                yield Reference(f"{name} calls {call.workflow}", call.workflow, call=call)
            for trigger in definition.trigger:
                if isinstance(trigger, WorkflowTrigger):
                    yield Reference(f"{name} is triggered by {trigger.source}", trigger.source)
            for resource in dict.fromkeys(each for _, amounts in needs_in(definition) for each in amounts):
                yield Reference(f"{name} needs the resource {resource}", resource, kind="resource")
            for job_name, job in definition.jobs.items():
                if (after := job.recovery.after) and after.workflow:
                    description = f"the job {job_name} of {name} has the recovery job {after}"
                    yield Reference(description, after.workflow, after.job)
        case language.RestartRule(match=match) if match.workflow:
            description = f"the restart rule {name}"
            yield Reference(description, match.workflow, essential=False, by_signature=bool(match.signature))
        case language.NotificationSettings():
            for channel in definition.channels:
                yield Reference(f"the {channel.kind} channel for {channel.workflow}", channel.workflow, essential=False)
