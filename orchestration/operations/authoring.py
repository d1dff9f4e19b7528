"""What one apply may touch, and to which team each of its documents belongs. An admin may touch everything."""

from collections.abc import Iterator, Sequence
from functools import partial

from orchestration import language
from orchestration.language import Document, DocumentFaults, Fault, RestartRule, Team, Teams
from orchestration.language.faults import Unknown, either
from orchestration.language.team_checks import workflow_breaches
from orchestration.models import Calendar, Rule, Version
from orchestration.models.calendars import definitions_of
from orchestration.models.teams import teams_in_force
from orchestration.principal import SYSTEM, Principal, Right, Role
from orchestration.queries.calendars import calendars_in_force
from orchestration.queries.definitions import workflow_definition
from orchestration.queries.resources import resources_in_force, workflows_in_force
from orchestration.queries.teams import right_in
from orchestration.queries.visibility import sees_everything
from orchestration.refusals import Forbidden

from . import triggers

HIDDEN_CAUSE = (
    "this does not fit a workflow that you may not view: that one lacks what is named here, or the two would wait for"
    " each other. An admin who applies it is told more"
)

FoundFaults = list[tuple[Document, Fault]]


class Authoring:
    """Make it under the lock on definitions. It goes by the teams as they are then, and not as the request began."""

    def __init__(self, principal: Principal, documents: Sequence[Document]) -> None:
        self.principal, self._documents, stored = principal, documents, teams_in_force()
        self._is_admin = principal.has_role(Role.ADMIN)
        self._own = Teams(team for team in stored if right_in(team, principal) is Right.AUTHOR)
        given = [each.definition for each in documents if isinstance(each.definition, Team)]
        self._teams = Teams([*stored, *given])  # These will be in force afterwards.

    def check_rights(self) -> None:
        """Raises `Forbidden`. The words are the same whether or not another team has a workflow of that name."""
        name = self.principal.name
        for document in () if self._is_admin else self._documents:
            if document.kind == "workflow":
                if not self._own.owner_of(document.name):
                    raise Forbidden(f"{document.name} is not a workflow of a team of which {name} is an author.")
            elif document.kind == "restart_rule":
                if (team := _team_of_rule(document.name)) is not None and not self._own.named(team):
                    raise Forbidden(f"The name {document.name} is not free for a rule of {name}. Choose another.")
            else:
                raise Forbidden(f"Only an admin can apply a document that begins with '{document.kind}'.")

    def may_rename(self, old: str, document: Document) -> bool:
        """An author renames only within one of their teams."""
        if self._is_admin:
            return True
        if document.kind == "workflow":
            owner = self._own.owner_of(document.name)
            return owner is not None and owner.has_workflow(old)
        team = _team_of_rule(old)
        return team is None or self._own.named(team) is not None

    def check_spare_name(self, document: Document, spare: str) -> None:
        """Outside the team, the open orders of the workflow that gives up its name could get the worker's rights."""
        if self._is_admin or document.kind != "workflow":
            return
        if self._teams.owners_of(spare) != self._teams.owners_of(document.name):
            raise Forbidden(
                f"What is stored as {document.name} would keep its history as {spare}, which is not a workflow of the"
                " same team. Choose another name, or ask an admin."
            )

    def team_for(self, document: Document, last: Version | None) -> str:
        """Returns the `team` of the document's new version. `last` is the one that it follows."""
        if isinstance(document.definition, RestartRule):
            return self._team_for_rule(document, document.definition, last)
        owner = None if self._is_admin else self._own.owner_of(document.name)
        return owner.name if owner else ""

    def changes_team(self, document: Document, last: Version) -> bool:
        """Returns whether the document needs a new version even if its text is the same."""
        if document.kind == "restart_rule":
            return self.team_for(document, last) != last.team
        # What an author wrote has the rights of that team, until somebody applies it after it has left the team.
        owner = self._teams.owner_of(document.name) if last.team else None
        return last.team != (owner.name if owner else "")

    def _team_for_rule(self, document: Document, rule: RestartRule, last: Version | None) -> str:
        """A rule that an author made without the key `team` stays in its team when an admin edits it."""
        choices = self._teams if self._is_admin else self._own
        names = [team.name for team in choices]
        if rule.team:
            if rule.team not in names:
                raise _fault_at_team(document, Unknown("team", rule.team, names).with_hint())
            return rule.team
        if last and last.team in names and not (self._is_admin and _was_let_go(last)):
            return last.team
        if self._is_admin:
            return ""
        fitting = [team.name for team in choices if team.has_workflow(rule.match.workflow or rule.name)] or names
        if len(fitting) > 1:
            raise _fault_at_team(document, f"say whose rule this is, with the key team: {either(fitting)}")
        return fitting[0]

    def notes_on(self, document: Document) -> list[str]:
        """Says what the one who applies this document might not expect."""
        old = getattr(document.definition, "renamed_from", None)
        if old and not self.may_rename(old, document):
            return [f"renamed_from has no effect, since {old} is not in the same team."]
        return []

    def check_against_stored(self) -> None:
        """Raises `DocumentFaults` for what does not fit the other documents or the stored definitions."""
        # An author's limits come first, so that no other check says anything about what lies beyond them.
        if faults := list(self._breaches()) or self._cross_faults():
            raise DocumentFaults(faults)

    def _breaches(self) -> Iterator[tuple[Document, Fault]]:
        for document in () if self._is_admin else self._documents:
            if isinstance(document.definition, language.Workflow):
                for path, cause in workflow_breaches(document.name, document.definition, self._teams):
                    yield document, Fault(document.line_of(*path), cause)

    def _cross_faults(self) -> FoundFaults:
        """The documents must fit all workflows, but a fault is explained only as far as the principal can see it."""
        faults = self._faults_seen_by(SYSTEM)
        if not faults or sees_everything(self.principal):
            return faults
        seen = {fault for _, fault in self._faults_seen_by(self.principal)}
        return [(document, each if each in seen else Fault(each.line, HIDDEN_CAUSE)) for document, each in faults]

    def _faults_seen_by(self, who: Principal) -> FoundFaults:
        # A fault may suggest any calendar or resource that is given here, so these are always the principal's.
        def in_force() -> list[language.Definition]:
            return [*workflows_in_force(who), *resources_in_force(self.principal)]

        return language.faults_among(
            self._documents,
            partial(workflow_definition, who),
            self._calendars(),
            stored_triggers=triggers.stored_workflow_triggers(who),
            in_force=in_force,
        )

    def _calendars(self) -> language.Calendars:
        """An author may name any calendar, and sees it from then on."""
        if sees_everything(self.principal):
            return calendars_in_force(self.principal)
        workflows = (each.definition for each in self._documents if isinstance(each.definition, language.Workflow))
        named = {name for workflow in workflows for _, name in workflow.calendar_references()}
        found = definitions_of(Calendar.objects.filter(name__in=named, retired=False))
        return {**calendars_in_force(self.principal), **found}


def _team_of_rule(name: str) -> str | None:
    """Returns "" for a rule of no team, and None if no rule has ever had this name."""
    return Rule.objects.filter(name=name).values_list("version__team", flat=True).first()


def _was_let_go(last: Version) -> bool:
    """Returns whether a rule leaves its team if an admin applies it without the key `team`."""
    return "team" in last.data or Rule.objects.filter(version=last, retired=True).exists()


def _fault_at_team(document: Document, cause: str) -> DocumentFaults:
    return DocumentFaults([(document, Fault(document.line_of("team"), cause))])
