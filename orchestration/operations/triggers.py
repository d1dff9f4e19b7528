"""Keeps the table of triggers in step with the definitions, and announces the triggers that do not work."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Count, OuterRef, Q, Subquery

from orchestration import language
from orchestration.causes import signature_of
from orchestration.db import time
from orchestration.db.transactions import transactional
from orchestration.engine.states import Phase
from orchestration.hooks import Notice
from orchestration.language.triggers import FileTrigger, WebhookTrigger, WorkflowTrigger
from orchestration.models import Trigger, Workflow, Workstation
from orchestration.principal import Principal, Right
from orchestration.queries.visibility import visible
from orchestration.refusals import Invalid
from orchestration.store import UnitOfWork
from orchestration.store.calls import limited_workflows
from orchestration.store.triggers import SUBMITTED_BY

from .queue import STRANDED_AFTER

PRINCIPAL = Principal(SUBMITTED_BY)
LONGEST_PROBLEM = 1000


def replace(stored: Iterable[language.Definition]) -> None:
    """Takes the definitions that have just been stored. A trigger that stays keeps its row, and so its problem."""
    by_name = {each.name: each for each in stored if isinstance(each, language.Workflow)}
    ids = Workflow.objects.filter(name__in=by_name).values_list("name", "id")
    definitions = {workflow_id: by_name[name] for name, workflow_id in ids}
    old = {
        (each.workflow_id, each.kind, each.source, each.workstation): each
        for each in Trigger.objects.filter(workflow_id__in=definitions)
    }
    new, kept = [], []
    for workflow_id, definition in definitions.items():
        for index, each in enumerate(definition.trigger):
            workstation = (each.workstation or definition.workstation) if isinstance(each, FileTrigger) else ""
            if row := old.pop((workflow_id, each.kind, each.source, workstation), None):
                kept.append(row)
            else:
                row = Trigger(workflow_id=workflow_id, kind=each.kind, source=each.source, workstation=workstation)
                row.created_at = time.now()
                new.append(row)
            row.index = index
    Trigger.objects.filter(id__in=[each.id for each in old.values()]).delete()
    Trigger.objects.bulk_update(kept, ["index"])
    Trigger.objects.bulk_create(new)
    # All are looked up anew, since a rename may have given a followed name to another workflow.
    named = Workflow.objects.filter(name=OuterRef("source")).values("id")
    Trigger.objects.filter(kind=WorkflowTrigger.kind).update(followed=Subquery(named))


def stored_workflow_triggers(who: Principal) -> list[tuple[str, str]]:
    """Returns pairs of a workflow's name, and the name of one that it triggers."""
    return list(visible(who, Trigger.objects.filter(kind=WorkflowTrigger.kind)).values_list("source", "workflow__name"))


def refuse_shared_webhooks(principal: Principal) -> None:
    """Call it once all of an apply's definitions are stored or pruned, since a webhook may move between them."""
    webhooks = Trigger.objects.filter(kind=WebhookTrigger.kind)
    for name, _ in webhooks.values_list("source").annotate(count=Count("id")).filter(count__gt=1)[:1]:
        names = webhooks.filter(source=name).order_by("id").values_list("workflow__name", flat=True)
        owners = " and ".join(each if principal.may(Right.VIEW, each) else "another workflow" for each in names)
        raise Invalid(f"The webhook {name} would belong to both {owners}. Give each a name of its own.")


def lock(unit: UnitOfWork, seen: Trigger) -> Trigger | None:
    """Locks the trigger's workflow. Returns the trigger as it is now, or None if it has been taken out."""
    unit.lock_workflows({seen.workflow_id} | limited_workflows([(seen.workflow_id, seen.workflow.version_id)]))
    return Trigger.objects.select_related("workflow").filter(id=seen.id).first()


@transactional
def announce_problem(trigger: Trigger, problem: str, workstation: str = "") -> None:
    """Raises an error, unless one has been raised since the trigger last worked."""
    # A file's name or a sender's value may hold what a database cannot.
    problem = problem[:LONGEST_PROBLEM].encode(errors="backslashreplace").decode().replace("\0", "\\0")
    not_announced = Q(problem="") | ~Q(problem_on=workstation)
    if not Trigger.objects.filter(not_announced, id=trigger.id).update(problem=problem, problem_on=workstation):
        return
    unit, name, phase = UnitOfWork(), trigger.workflow.name, Phase.WORKFLOW.value
    text = f"The {trigger.kind} trigger {trigger.source} has a problem. {problem}"
    signature = signature_of(name, "", phase, None, text)
    notice = Notice("error", text, unit.now, True, trigger.workflow_id, name, phase=phase, signature=signature)
    unit.pending.notices.append(notice)
    unit.commit()


@transactional
def clear_problem(trigger: Trigger) -> None:
    Trigger.objects.filter(id=trigger.id, problem=trigger.problem).update(problem="", problem_on="")


def announce_missing_workstations(patience: timedelta = STRANDED_AFTER) -> None:
    """Raises an error, once, for each file trigger that has had no live workstation for so long."""
    since = time.now() - patience
    triggers = Trigger.objects.filter(kind=FileTrigger.kind, created_at__lte=since)
    not_announced = list(triggers.filter(Q(problem="") | ~Q(problem_on="")).select_related("workflow"))
    workstations = list(Workstation.objects.all()) if not_announced else []
    for trigger in not_announced:
        if not any(each.serves(trigger.workstation) and (each.online or each.seen_at > since) for each in workstations):
            announce_problem(trigger, f"No workstation in '{trigger.workstation}' is online to look for the files.")
