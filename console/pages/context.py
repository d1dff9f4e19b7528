"""What the frame around every page shows."""

from functools import cached_property
from zoneinfo import ZoneInfo

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.accounts.access import principal_of
from notifications.queries.deliveries import MOST_COUNTED
from notifications.queries.feed import count_unacknowledged
from orchestration.models import Hold, Workstation
from orchestration.principal import SYSTEM, Principal
from orchestration.queries.counts import failed_orders
from orchestration.queries.holds import current_holds
from orchestration.queries.workstations import all_workstations, visible_among

from .times import zone_of


class Frame:
    """Each part is read when a template first asks, so a dialog pays for none of it."""

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.polling = request.headers.get("HX-Trigger") == "poller"
        self.section = request.path_info.split("/")[1]

    @cached_property
    def who(self) -> Principal:
        return principal_of(self.request)

    @cached_property
    def zone(self) -> ZoneInfo:
        return zone_of(self.request)

    @cached_property
    def errors(self) -> int:
        return failed_orders(self.who)

    @cached_property
    def unacknowledged(self) -> str:
        count = count_unacknowledged(self.who)
        return f"{count - 1:,}+" if count >= MOST_COUNTED else str(count or "")

    @cached_property
    def workstations(self) -> list[Workstation]:
        return visible_among(self.who, self._all_workstations)

    @cached_property
    def _all_workstations(self) -> list[Workstation]:
        return all_workstations(SYSTEM)

    @cached_property
    def holds(self) -> list[Hold]:
        """Two get a banner each, and a third tells the template that there are more."""
        return current_holds(self.who, 3)

    @cached_property
    def workers_silent(self) -> bool:
        return not any(each.online for each in self._all_workstations)


def frame(request: HttpRequest) -> dict[str, Frame]:
    return {"frame": frame_of(request)}


def frame_of(request: HttpRequest) -> Frame:
    """Each request has one frame, so that a view and its template share what was read."""
    found: Frame = vars(request).setdefault("_frame", Frame(request))
    return found


def pulse(request: HttpRequest) -> HttpResponse:
    """Renders the top bar alone, for pages that do not refresh themselves."""
    frame_of(request).section = request.GET.get("section", "")
    return render(request, "parts/top.html")
