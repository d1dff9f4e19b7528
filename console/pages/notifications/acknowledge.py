from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.defaultfilters import pluralize

from console.accounts.access import principal_of, requires
from console.pages.replies import done, refused
from notifications import acknowledging
from notifications.queries import feed
from notifications.queries.deliveries import MOST_COUNTED
from orchestration.principal import Principal, Right
from orchestration.refusals import Invalid

from .forms import Acknowledgement


@requires(Right.OPERATE)
def dialog(request: HttpRequest) -> HttpResponse:
    given = (request.POST if request.method == "POST" else request.GET).copy()
    form = Acknowledgement(given)
    if form.errors.keys() - {"comment"}:
        raise Invalid("The choice of notifications is not well formed.")
    if request.method == "POST" and form.is_valid():
        return _acknowledge(form, principal_of(request))
    rows = feed.open_rows(principal_of(request).narrowed_to(Right.OPERATE), form.series_filter())
    # This hidden field keeps repeats that arrive while the dialog is open from being acknowledged unseen.
    given.setdefault("until", str(max((row.latest_id for row in rows), default=0)))
    count = sum(row.unacknowledged for row in rows) + len(form.cleaned_data["id"])
    if not count:
        return refused("Nothing of that is left to acknowledge.")
    good_news = sum(row.unacknowledged for row in rows if row.type not in feed.TYPES_THAT_NEED_A_LOOK)
    context = {
        "form": form,
        "count": count,
        "good_news": good_news,
        "causes": len(rows),
        "more": len(rows) == MOST_COUNTED,
    }
    return render(request, "notifications/acknowledge.html", context)


def _acknowledge(form: Acknowledgement, who: Principal) -> HttpResponse:
    comment = form.cleaned_data["comment"]
    count = len(acknowledging.acknowledge(form.cleaned_data["id"], who, comment))
    count += acknowledging.acknowledge_series(form.series_filter(), who, comment, form.cleaned_data["until"] or 0)
    if not count:
        return refused("Somebody else has acknowledged that meanwhile.")
    return done(f"Acknowledged {count:,} notification{pluralize(count)}.")
