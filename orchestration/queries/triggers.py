"""Lists triggers, with what keeps each from working."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestration.models import Trigger, Workstation
from orchestration.principal import Principal

from .filters import selected_workflows
from .paging import Page, PageRequest, page_oldest_first
from .visibility import visible


@dataclass(frozen=True)
class ListedTrigger:
    id: int
    workflow: str
    kind: str
    source: str
    workstation: str
    problem: str


def list_triggers(who: Principal, workflows: Sequence[str], request: PageRequest) -> Page[ListedTrigger]:
    triggers = visible(who, Trigger.objects.select_related("workflow")).order_by("id")
    if (selected := selected_workflows(who, workflows, True)) is not None:
        triggers = triggers.filter(workflow_id__in=list(selected))
    page = page_oldest_first(triggers, request)
    return page.with_items(_listed(page.items))


def triggers_of(who: Principal, workflow_id: int) -> list[ListedTrigger]:
    triggers = visible(who, Trigger.objects.filter(workflow_id=workflow_id))
    return _listed(list(triggers.select_related("workflow").order_by("index")))


def _listed(triggers: Sequence[Trigger]) -> list[ListedTrigger]:
    needs_workstations = any(each.workstation for each in triggers)
    online = [each for each in Workstation.objects.all() if each.online] if needs_workstations else []
    return [
        ListedTrigger(each.id, each.workflow.name, each.kind, each.source, each.workstation, _problem_of(each, online))
        for each in triggers
    ]


def _problem_of(trigger: Trigger, online: Sequence[Workstation]) -> str:
    """A missing workstation shows at once, though its error is raised only after a while."""
    if trigger.workstation and not any(each.serves(trigger.workstation) for each in online):
        return f"No workstation in '{trigger.workstation}' is online to look for the files."
    return trigger.problem
