from django.urls import include, path, re_path

from . import context, workstations
from .errors import listing as errors
from .errors import restart, rule_form, rules
from .orders import actions, monitor, resume, submit
from .orders import detail as order
from .runs import detail as run
from .runs import listing as runs
from .runs import log
from .workflows import detail as workflow
from .workflows import editor
from .workflows import listing as workflows

urlpatterns = [
    path("", monitor.monitor, name="monitor"),
    path("pulse/", context.pulse, name="pulse"),
    path("search/", monitor.search),
    path("orders/<int:number>/", order.detail, name="order"),
    path("orders/<int:number>/variables/", order.variables),
    path("orders/submit/", submit.submit),
    path("orders/resume-one/", resume.resume),
    path("orders/resubmit/", resume.resubmit),
    re_path(r"^orders/(?P<action>resume|suspend|cancel)/\Z", actions.act),
    path("runs/", runs.listing, name="runs"),
    path("runs/<int:number>/", run.detail, name="run"),
    path("runs/<int:number>/confirm/", run.act, {"action": "confirm"}),
    path("runs/<int:number>/rerun/", run.act, {"action": "rerun"}),
    path("runs/<int:number>/lines/", log.lines),
    path("runs/<int:number>/search/", log.search),
    path("runs/<int:number>/log/", log.download),
    path("errors/", errors.causes, name="errors"),
    re_path(r"^errors/(?P<signature>[0-9a-f]{16})/\Z", errors.entries),
    path("errors/entries/<int:number>/stack/", errors.stack),
    path("errors/restart/", restart.restart),
    path("errors/paste/", restart.paste),
    path("errors/rules/", rules.listing),
    path("errors/rules/new/", rule_form.make),
    re_path(r"^errors/rules/(?P<action>pause|unpause)/\Z", rules.switch),
    path("workflows/", workflows.listing, name="workflows"),
    # A workflow may have any name, so the actions on it live under another prefix.
    path("workflows/<path:name>/", workflow.detail, name="workflow"),
    re_path(r"^definitions/(?P<action>enable|disable)/\Z", workflow.switch),
    path("definitions/edit/", editor.edit),
    path("definitions/remove/", editor.remove),
    path("workstations/", workstations.listing, name="workstations"),
    re_path(r"^workstations/(?P<action>drain|undrain)/\Z", workstations.switch),
    path("", include("console.pages.notifications.urls")),
]
