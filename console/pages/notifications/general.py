"""The general mail settings and the channels."""

from django.conf import settings
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from console.accounts.access import actor, requires, signed_in
from console.models import Role
from console.pages.replies import done, refused
from notifications import channels
from notifications.failures import Undelivered
from notifications.mail import server
from notifications.models import Destination, JobSettings
from notifications.settings import general
from notifications.settings.sentences import who_gets_mail
from orchestration.language.notifications import EVENTS
from orchestration.refusals import Invalid

from . import mail_panel
from .forms import ChannelForm

PLACE = "all jobs"
MOST_JOBS = 100


def page(request: HttpRequest) -> HttpResponse:
    version, stored = general.numbered()
    errors = dict(Destination.objects.values_list("key", "error"))
    own = JobSettings.objects.filter(Q(data__isnull=False) | Q(exempt=True)).order_by("workflow", "job")
    context = {
        "version": version,
        "channels": [
            {
                "label": channels.label(channel),
                "on": [event for event in EVENTS if event in channel.on],
                "workflow": channel.workflow,
                "error": errors.get(channels.key(channel)),
            }
            for channel in stored.channels
        ],
        "jobs": [(each, who_gets_mail(each.mail, "it")) for each in own[:MOST_JOBS]],
        "most_jobs": MOST_JOBS,
        "server": server.shown(),
        "sender": server.sender(),
    }
    return render(request, "notifications/settings.html", context | _mail_panel(request))


@require_POST
@requires(Role.ADMIN)
def mail(request: HttpRequest) -> HttpResponse:
    as_typed = mail_panel.submitted(request, PLACE, lambda mail: general.set_mail(mail, actor(request)))
    return render(request, "notifications/general_mail.html", _mail_panel(request) | (as_typed or {"saved": True}))


def _mail_panel(request: HttpRequest) -> mail_panel.Context:
    stored = general.stored().mail
    return mail_panel.shown(PLACE, stored) | {
        "sentence": who_gets_mail(stored, "a job"),
        "may_edit": signed_in(request).has_role(Role.ADMIN),
        "mail_is_set_up": bool(settings.SMTP_URL),
        "url": reverse("general-mail"),
    }


@requires(Role.ADMIN)
def add_channel(request: HttpRequest) -> HttpResponse:
    form = ChannelForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            general.add_channel(form.written(), actor(request))
        except Invalid as refusal:
            form.add_error("target", str(refusal))
        else:
            return done("The channel was added.")
    return render(request, "notifications/add_channel.html", {"form": form})


@require_POST
@requires(Role.ADMIN)
def test_channel(request: HttpRequest, version: int, position: int) -> HttpResponse:
    try:
        return done(channels.send_test(general.channel_at(position, version), actor(request)))
    except Undelivered as failure:
        return refused(str(failure))


@requires(Role.ADMIN)
def remove_channel(request: HttpRequest, version: int, position: int) -> HttpResponse:
    channel = general.channel_at(position, version)
    if request.method != "POST":
        return render(request, "notifications/remove_channel.html", {"label": channels.label(channel)})
    general.remove_channel(channel, actor(request))
    return done("The channel was removed.")
