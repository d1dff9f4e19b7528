"""Finds where a workflow or a rule goes beyond what the teams allow it."""

from collections.abc import Iterator

from .calls import calls_in
from .conditions import CommandCondition, EventCondition, FileCondition
from .faults import either, quoted
from .globs import matches
from .need_checks import needs_in
from .notifications import Secret
from .rules import RestartRule
from .steps import Path, Post, every_step
from .teams import Team, Teams
from .triggers import FileTrigger, WebhookTrigger
from .wait_checks import conditions_in
from .workflows import Workflow, WorkflowLookup

Places = Iterator[tuple[Path, str]]  # Each is a place in the document, with a name or a fault that is found there.


def workflow_breaches(
    name: str, workflow: Workflow, teams: Teams, stored: WorkflowLookup = lambda name: None
) -> Places:
    """`stored` finds the workflows that it borrows recovery jobs from."""
    owners = teams.owners_of(name)
    if len(owners) > 1:
        yield ("workflow",), f"{name} would belong to {len(owners)} teams that have run_as, and only one may have it"
        return
    owner = owners[0] if owners else None
    for path, secret in _secrets_in(workflow):
        if cause := teams.why_secret_is_refused(secret, name, owner):
            yield path, cause
    yield from _breaches_by_borrowing(name, workflow, teams, stored)
    if owner:
        yield from _breaches_of_confinement(workflow, owner)


def rule_breaches(rule: RestartRule, team: Team) -> Places:
    if team.is_confined and rule.probe and rule.workstation not in team.workstations:
        yield ("workstation",), _wrong_workstation(rule.workstation, team)


def workstations_in(workflow: Workflow) -> Places:
    """Yields each workstation or pool that runs something for the workflow, or looks for its files."""

    def place(path: Path, own: str | None) -> tuple[Path, str]:
        return ((*path, "workstation"), own) if own else (("workstation",), workflow.workstation)

    for name, job in workflow.jobs.items():
        yield place(("jobs", name), job.workstation)
        if (after := job.recovery.after) and after.workstation:
            yield ("jobs", name, "recovery"), after.workstation
    for path, condition in conditions_in(workflow):
        if isinstance(condition, FileCondition | CommandCondition):
            yield place(path, condition.workstation)
    for index, trigger in enumerate(workflow.trigger):
        if isinstance(trigger, FileTrigger):
            yield place(("trigger", index), trigger.workstation)


def _breaches_by_borrowing(name: str, workflow: Workflow, teams: Teams, stored: WorkflowLookup) -> Places:
    """A borrowed recovery job runs in the borrower's order, with the borrower's variables and rights."""
    owner = teams.owner_of(name)
    for job_name, job in workflow.jobs.items():
        path, after = ("jobs", job_name, "recovery"), job.recovery.after
        if not (after and after.workflow):
            continue
        if owner and not owner.has_workflow(after.workflow):
            yield path, f"the team {owner.name} cannot borrow a recovery job from outside its workflows"
        elif teams.owner_of(after.workflow) != owner:
            yield path, f"{after.workflow} belongs to a team with run_as, whose jobs no other workflow can borrow"
        elif (lender := stored(after.workflow)) and after.job in lender.jobs:
            secrets = (each.name for each in lender.jobs[after.job].env.values() if isinstance(each, Secret))
            causes = (teams.why_secret_is_refused(secret, name, owner) for secret in secrets)
            yield from ((path, f"in the recovery job {after}: {cause}") for cause in causes if cause)


def _breaches_of_confinement(workflow: Workflow, team: Team) -> Places:
    for path, workstation in dict.fromkeys(workstations_in(workflow)):
        if workstation not in team.workstations:
            yield path, _wrong_workstation(workstation, team)
    for name, job in workflow.jobs.items():
        if job.user and job.user != team.run_as:
            yield ("jobs", name, "user"), f"the jobs of the team {team.name} run as {team.run_as}; leave user out"
    for path, call in calls_in(workflow):
        if not team.has_workflow(call.workflow):
            yield path, f"the team {team.name} cannot call {call.workflow}, which is not one of its workflows"
    resources = ((path, name) for path, amounts in needs_in(workflow) for name in amounts)
    for noun, used, listed in (
        ("event", _events_in(workflow), team.events),
        ("resource", resources, team.resources),
        ("webhook", _webhooks_in(workflow), team.webhooks),
    ):
        for path, name in used:
            if not matches(name, listed):
                yield path, f"the team {team.name} does not list the {noun} {quoted(name)}"


def _wrong_workstation(workstation: str, team: Team) -> str:
    return f"the team {team.name} cannot use the workstation {quoted(workstation)}; name {either(team.workstations)}"


def _secrets_in(workflow: Workflow) -> Places:
    for name, job in workflow.jobs.items():
        yield from ((("jobs", name, "env"), each.name) for each in job.env.values() if isinstance(each, Secret))
    for index, trigger in enumerate(workflow.trigger):
        if isinstance(trigger, WebhookTrigger):
            yield ("trigger", index, "secret"), trigger.secret


def _events_in(workflow: Workflow) -> Places:
    yield from ((path, each.event) for path, each in conditions_in(workflow) if isinstance(each, EventCondition))
    yield from ((path, step.event) for path, step in every_step(workflow.steps, ("steps",)) if isinstance(step, Post))


def _webhooks_in(workflow: Workflow) -> Places:
    for index, trigger in enumerate(workflow.trigger):
        if isinstance(trigger, WebhookTrigger):
            yield ("trigger", index), trigger.source
