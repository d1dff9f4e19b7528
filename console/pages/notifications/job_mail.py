"""The panel with one job's mail settings, which the order and workflow pages load."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from console.accounts.access import principal_of
from console.pages import params
from notifications import job_settings
from notifications.queries.settings import job_mail
from orchestration.principal import Right
from orchestration.refusals import ChangedMeanwhile

from . import mail_panel


def panel(request: HttpRequest) -> HttpResponse:
    workflow, job = request.GET.get("workflow", ""), request.GET.get("job", "")
    current, as_typed = job_mail(principal_of(request), workflow, job), None
    if mail_panel.is_up_to_date(request, current.version):
        return HttpResponse(status=204)
    if request.method == "POST":
        as_typed = _change(request, workflow, job)
        current = job_mail(principal_of(request), workflow, job)
    context = {
        "current": current,
        "sentence": current.sentence,
        "saved": request.method == "POST" and not as_typed,
        "may_edit": principal_of(request).may(Right.OPERATE, workflow),
        "mail_is_set_up": bool(settings.SMTP_URL),
        "url": params.link(reverse("job-mail"), workflow=workflow, job=job),
    }
    form = mail_panel.shown(f"{workflow} › {job}", current.mail, current.version) | (as_typed or {})
    return render(request, "notifications/job_mail.html", context | form)


def _change(request: HttpRequest, workflow: str, job: str) -> mail_panel.Context | None:
    who = principal_of(request)
    who.require_right(Right.OPERATE, workflow)  # The test button has no operation that knows the workflow.
    match request.POST.get("do"):
        case "general":
            try:
                job_settings.set_mail(workflow, job, None, who, request.POST.get("version", ""))
            except ChangedMeanwhile:
                return {"answer": "Someone has changed these settings since you looked, so they stay.", "tone": "bad"}
        case "exempt" | "include" as choice:
            job_settings.set_exempt(workflow, job, choice == "exempt", who)
        case _:
            return mail_panel.submitted(
                request,
                f"{workflow} › {job}",
                lambda mail, shown: job_settings.set_mail(workflow, job, mail, who, shown),
            )
    return None
