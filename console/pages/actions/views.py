"""The one view behind every action's dialog.

A GET fixes the things that the action is for, and records their states in the form. The POST acts on exactly those,
and skips any whose state has changed.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from console.accounts.access import admit, principal_of
from orchestration.operations.actions import Action, Target, least_for
from orchestration.operations.actions.perform import find_subjects, perform
from orchestration.operations.receipts import Receipt
from orchestration.queries.subjects import Subject
from orchestration.refusals import Invalid

from .. import params
from ..action_addresses import path_of
from ..notes import notes_for_dialog
from ..replies import go_to, refused
from .approve import AnswerForm
from .choosing import chosen_by
from .forms import ActionForm, RestartForm, read_shown
from .previews import RunForm
from .receipts import MOST_NAMED, answer, nothing_changed
from .release import ReleaseForm
from .resubmit import ResubmitForm
from .resume import ResumeForm

MOST_WORKFLOWS = 5
FORMS_FOR_ONE: dict[str, type[ActionForm]] = {
    "approve": AnswerForm,
    "reject": AnswerForm,
    "release": ReleaseForm,
    "resume": ResumeForm,
    "resubmit": ResubmitForm,
    "confirm": RunForm,
    "rerun": RunForm,
}
# The page of a removed definition has little left to show, so the browser goes to the list of its kind.
LISTS = {
    "workflow": "/workflows/",
    "restart_rule": "/errors/rules/",
    "calendar": "/calendars/",
    "resource": "/resources/",
    "team": "/teams/",
}


@require_http_methods(["GET", "POST"])
def dialog(request: HttpRequest, action: Action) -> HttpResponse:
    admit(principal_of(request), least_for(action))
    return _confirm(request, action) if request.method == "POST" else _open(request, action)


def _open(request: HttpRequest, action: Action) -> HttpResponse:
    choice = chosen_by(request, action)
    subjects = find_subjects(action, principal_of(request), choice.keys, {"kind": params.text(request, "kind")})
    if len(subjects) == 1 and (objection := action.objection(subjects[0].row)):
        return nothing_changed(request, f"{subjects[0].heading}: {objection}", subjects[0].order_id)
    if all(action.objection(each.row) for each in subjects):
        return refused(f"Nothing was changed. There is no order among these to {action.name} now.")
    form = _form_class(action, len(subjects))(request, action, subjects)
    form.initial.update(choice.hidden_fields)
    return render(request, form.template, _context(form) | {"cut": choice.cut, "cause": choice.cause})


def _confirm(request: HttpRequest, action: Action) -> HttpResponse:
    principal, shown = principal_of(request), read_shown(action, request)
    # Only the form of a single subject depends on what it is, so 100,000 orders are not read just to check a reason.
    single = find_subjects(action, principal, shown, request.POST) if len(shown) == 1 else []
    form = _form_class(action, len(single))(request, action, single)
    if "preview" in request.POST:
        return render(request, "orders/preview.html", form.extra_context())
    if form.is_valid() and form.refuses_with_a_status:
        receipt = perform(action, principal, list(shown), form.options(), shown)
        receipt.check()
        return _reply(request, action, receipt, single)
    if form.is_valid():
        with form.showing_refusals():
            receipt = perform(action, principal, list(shown), form.options(), shown)
            if single and any(isinstance(refusal, Invalid) for refusal in receipt.skipped.values()):
                receipt.check()  # The user can mend this, so the dialog stays open and shows it.
            return _reply(request, action, receipt, single)
    form.subjects = single or find_subjects(action, principal, shown, request.POST)
    return render(request, form.template, _context(form))


def _form_class(action: Action, count: int) -> type[ActionForm]:
    if action.target is Target.FAILED_ORDER:
        return RestartForm
    return FORMS_FOR_ONE.get(action.name, ActionForm) if count == 1 else ActionForm


def _reply(request: HttpRequest, action: Action, receipt: Receipt, single: Sequence[Subject]) -> HttpResponse:
    if receipt.new_orders:
        return go_to(f"/orders/{receipt.new_orders[0]}/")
    if action.target is Target.DEFINITION and receipt.changed:
        messages.success(request, f"{action.done.format(single[0].name)}.")
        return go_to(LISTS[single[0].row.kind])
    return answer(request, action, receipt, single[0] if single else None)


def _context(form: ActionForm) -> dict[str, Any]:
    action, subjects = form.action, form.subjects
    context = {
        "form": form,
        "action": action,
        "path": path_of(action),
        "about": f"actions/about/{action.target.noun}.html",
    }
    context |= {"subject": subjects[0]} if len(subjects) == 1 else _overview(action, subjects)
    context["notes"] = notes_for_dialog(form.who, [each.order_id for each in subjects if each.order_id])
    return context | form.extra_context()


def _overview(action: Action, orders: Sequence[Subject]) -> dict[str, Any]:
    """Describes what a bulk action will touch: how many orders, in which states and workflows, and the first ids."""
    fitting = [each.row for each in orders if not action.objection(each.row)]
    workflows = Counter(order.workflow.name for order in fitting)
    return {
        "count": len(fitting),
        "skipped": len(orders) - len(fitting),
        "states": sorted(Counter(order.state for order in fitting).items()),
        "workflows": workflows.most_common(MOST_WORKFLOWS),
        "more_workflows": max(len(workflows) - MOST_WORKFLOWS, 0),
        "ids": [order.id for order in fitting] if len(fitting) <= MOST_NAMED else [],
        "lost": any(order.position.failure and order.position.failure.phase == "machine" for order in fitting),
    }
