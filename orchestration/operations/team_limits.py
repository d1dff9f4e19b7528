"""Keeps every workflow and rule in force within what the teams allow, whichever of them an apply has changed."""

from collections.abc import Iterator, Sequence
from functools import cache

from django.db.models import Q, TextField
from django.db.models.functions import Cast

from orchestration import language
from orchestration.language import Document, DocumentFaults, Fault, RestartRule, Team, Teams
from orchestration.language.steps import Path
from orchestration.language.team_checks import rule_breaches, workflow_breaches
from orchestration.models import Rule, Version, Workflow
from orchestration.models.teams import teams_in_force
from orchestration.principal import Principal, Right
from orchestration.refusals import WrongState

from .references import listed


def refuse_breaches(documents: Sequence[Document], principal: Principal, team_was_removed: bool = False) -> None:
    """Call it once the documents are stored and all removals are done, in the same transaction."""
    teams = teams_in_force()
    if not teams:
        return
    given = {(each.kind, each.name): each for each in documents}
    teams_changed = team_was_removed or any(each.kind == "team" for each in documents)
    faults, others = list(_shared_accounts(documents, teams)), []
    for version, path, cause in _breaches(teams, None if teams_changed else {each.name for each in documents}):
        if document := given.get((version.kind, version.name)):  # type: ignore[arg-type]
            faults.append((document, Fault(document.line_of(*path), cause)))
        elif principal.may(Right.VIEW, version.name):
            others.append(f"{version.name} ({cause})")
        else:
            others.append("a workflow that you may not view")
    if faults:
        raise DocumentFaults(faults)
    if others:
        raise WrongState(f"This would put definitions beyond what the teams allow: {listed(others)}")


def _shared_accounts(documents: Sequence[Document], teams: Teams) -> Iterator[tuple[Document, Fault]]:
    for document in documents:
        if isinstance(team := document.definition, Team) and (others := teams.sharing_an_account_with(team)):
            cause = f"the team {others[0]} runs as {team.run_as} on the same workstation, and could read its secrets"
            yield document, Fault(document.line_of("run_as"), f"{cause}; give each team an account of its own")


def _breaches(teams: Teams, names: set[str] | None) -> Iterator[tuple[Version, Path, str]]:
    """Checks the definitions with these names, or with None all. Those that borrow a job depend on their lender."""
    workflows = Version.objects.filter(id__in=Workflow.objects.filter(retired=False).values("version"))
    rules = Version.objects.filter(id__in=Rule.objects.filter(retired=False).values("version")).exclude(team="")

    @cache
    def lender(name: str) -> language.Workflow | None:
        version = workflows.filter(name=name).first()
        return version.definition if version and isinstance(version.definition, language.Workflow) else None

    wanted = Q() if names is None else Q(name__in=names) | Q(text__contains='"after":')
    for version in (workflows | rules).alias(text=Cast("data", TextField())).filter(wanted).order_by("name"):
        definition = version.definition
        if isinstance(definition, language.Workflow):
            yield from ((version, *each) for each in workflow_breaches(version.name, definition, teams, lender))
        elif isinstance(definition, RestartRule) and (team := teams.named(version.team)):
            yield from ((version, *each) for each in rule_breaches(definition, team))
