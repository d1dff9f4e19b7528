from django.urls import include, path, re_path

from . import calendars, context, holds, notes, resources, workstations
from .actions import paste
from .errors import listing as errors
from .errors import rule_form, rules
from .importing import views as importing
from .orders import detail as order
from .orders import monitor, submit
from .plan import views as plan
from .runs import detail as run
from .runs import listing as runs
from .runs import log
from .workflows import detail as workflow
from .workflows import editor, reference
from .workflows import listing as workflows

urlpatterns = [
    path("", monitor.monitor, name="monitor"),
    path("pulse/", context.pulse, name="pulse"),
    path("plan/", plan.plan, name="plan"),
    path("plan/report/", plan.report),
    path("search/", monitor.search),
    path("orders/<int:number>/", order.detail, name="order"),
    path("orders/<int:number>/variables/", order.variables),
    path("orders/<int:number>/notes/", notes.on_order),
    path("orders/submit/", submit.submit),
    path("runs/", runs.listing, name="runs"),
    path("runs/<int:number>/", run.detail, name="run"),
    path("runs/<int:number>/lines/", log.lines),
    path("runs/<int:number>/search/", log.search),
    path("runs/<int:number>/log/", log.download),
    path("errors/", errors.causes, name="errors"),
    re_path(r"^errors/(?P<signature>[0-9a-f]{16})/\Z", errors.entries),
    re_path(r"^errors/(?P<signature>[0-9a-f]{16})/notes/\Z", notes.on_cause),
    path("errors/entries/<int:number>/stack/", errors.stack),
    path("errors/paste/", paste.dialog),
    path("errors/rules/", rules.listing),
    path("errors/rules/new/", rule_form.make),
    path("workflows/", workflows.listing, name="workflows"),
    path("workflows/<path:name>/", workflow.detail, name="workflow"),
    path("calendars/", calendars.listing),
    path("calendars/<path:name>/", calendars.detail),
    path("definitions/edit/", editor.edit),
    path("definitions/import/", importing.page),
    path("definitions/reference/", reference.reference),
    path("holds/", holds.listing, name="holds"),
    path("holds/new/", holds.make),
    path("resources/", resources.listing, name="resources"),
    path("workstations/", workstations.listing, name="workstations"),
    path("", include("console.pages.planned_starts")),
    path("", include("console.pages.backfills")),
    path("", include("console.pages.actions.urls")),
    path("", include("console.pages.notifications.urls")),
    path("", include("console.pages.teams")),
]
