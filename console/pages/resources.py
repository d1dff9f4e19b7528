"""The Resources page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of
from orchestration.queries.resources import list_resources, next_waiters

from .orders.units import show_amounts

MOST_HOLDERS, MOST_WAITERS = 10, 5


def listing(request: HttpRequest) -> HttpResponse:
    who = principal_of(request)
    waiters = next_waiters(who, MOST_WAITERS)
    cards = [
        {
            "use": use,
            "holders": sorted(use.holders, key=lambda holder: not holder.stuck)[:MOST_HOLDERS],
            "more_holders": max(len(use.holders) - MOST_HOLDERS, 0),
            "waiters": [(each, show_amounts(each.amounts)) for each in waiters.get(use.name, [])],
        }
        for use in list_resources(who)
    ]
    return render(request, "resources/list.html", {"cards": cards})
