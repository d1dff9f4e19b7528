"""The general mail settings and the channels."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from console.accounts.access import principal_of, requires
from console.pages.replies import done, refused
from notifications import channels
from notifications.failures import DeliveryError
from notifications.mail import server
from notifications.queries import settings as queries
from notifications.settings import general
from notifications.settings.sentences import who_gets_mail
from orchestration.principal import Role
from orchestration.refusals import Invalid

from . import mail_panel
from .forms import ChannelForm

PLACE = "all jobs"
MOST_JOBS = 100


def page(request: HttpRequest) -> HttpResponse:
    who = principal_of(request)
    version, channel_rows = queries.channel_rows(who)
    context = {
        "version": version,
        "channels": channel_rows,
        "jobs": [(each, who_gets_mail(each.mail, "it")) for each in queries.jobs_with_own_settings(who, MOST_JOBS)],
        "most_jobs": MOST_JOBS,
        "server": server.shown_server(),
        "sender": server.from_setting(),
    }
    return render(request, "notifications/settings.html", context | _mail_panel(request))


def mail(request: HttpRequest) -> HttpResponse:
    who, answer = principal_of(request), {}
    if request.method == "POST":
        who.require(Role.ADMIN)
        as_typed = mail_panel.submitted(request, PLACE, lambda mail, shown: general.set_mail(mail, who, shown))
        answer = as_typed or {"saved": True}
    elif mail_panel.is_up_to_date(request, general.mail_version(queries.general_mail(who))):
        return HttpResponse(status=204)
    return render(request, "notifications/general_mail.html", _mail_panel(request) | answer)


def _mail_panel(request: HttpRequest) -> mail_panel.Context:
    stored = queries.general_mail(principal_of(request))
    return mail_panel.shown(PLACE, stored, general.mail_version(stored)) | {
        "sentence": who_gets_mail(stored, "a job"),
        "may_edit": principal_of(request).has_role(Role.ADMIN),
        "mail_is_set_up": bool(settings.SMTP_URL),
        "url": reverse("general-mail"),
    }


@requires(Role.ADMIN)
def add_channel(request: HttpRequest) -> HttpResponse:
    form = ChannelForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            general.add_channel(form.written(), principal_of(request))
        except Invalid as refusal:
            form.add_error("target", str(refusal))
        else:
            return done("The channel was added.")
    return render(request, "notifications/add_channel.html", {"form": form})


@require_POST
@requires(Role.ADMIN)
def test_channel(request: HttpRequest, version: int, position: int) -> HttpResponse:
    who = principal_of(request)
    try:
        return done(channels.send_test(queries.channel_at(who, position, version), who))
    except DeliveryError as failure:
        return refused(str(failure))


@requires(Role.ADMIN)
def remove_channel(request: HttpRequest, version: int, position: int) -> HttpResponse:
    channel = queries.channel_at(principal_of(request), position, version)
    if request.method != "POST":
        label = channels.label_among(channel, queries.general_settings(principal_of(request)).channels)
        return render(request, "notifications/remove_channel.html", {"label": label})
    general.remove_channel(channel, principal_of(request))
    return done("The channel was removed.")
