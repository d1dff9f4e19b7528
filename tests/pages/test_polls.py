"""The timer's polls may be answered with a page that was made a moment ago. They must never show a wrong one."""

from copy import deepcopy
from types import SimpleNamespace

import pytest

from console.accounts import users
from console.models import User
from console.pages import polls
from orchestration.principal import Principal, Role
from tests.pages.page_client import PageClient

POLL = {"HX-Request": "true", "HX-Trigger": "poller"}


class Tab:
    def __init__(self, name, role="operator", url="/"):
        self.user = User.objects.create(username=name, role=role)
        self.client, self.url, self.made_at = PageClient(role).client, url, ""
        self.client.force_login(self.user)
        self.poll(), self.poll()

    def poll(self):
        reply = self.client.get(self.url, headers=POLL | {polls.SHOWN: self.made_at})
        if reply.status_code == 200:
            self.made_at, self.shown = reply.get(polls.MADE_AT, ""), reply.content.decode()
        return reply


@pytest.fixture(autouse=True)
def server_clock(monkeypatch, orchestrator, clock):
    """One order has failed an hour ago."""
    server_clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(polls, "time", lambda: server_clock.now)
    polls._news.cache_clear()
    for cache in (polls._pages, polls._viewers):
        cache.clear()
        monkeypatch.setattr(cache, "default_timeout", 3600)
    orchestrator.apply("{workflow: pay/salaries, jobs: {a: 'true'}, steps: [a]}")
    orchestrator.submit("pay/salaries"), orchestrator.work("disk is full")
    clock.advance(3600)
    return server_clock


def test_while_nothing_happens_a_poll_gets_no_page_and_costs_one_query(server_clock, django_assert_num_queries):
    tab = Tab("ada")
    server_clock.now += 2
    with django_assert_num_queries(0):  # The one statement is plain SQL, which Django does not count.
        assert tab.poll().status_code == 204


def test_a_change_shows_in_the_next_poll(orchestrator, server_clock):
    tab = Tab("ada")
    orchestrator.submit("pay/salaries"), orchestrator.work("tape is missing")
    server_clock.now += 1.5
    tab.poll()
    assert "tape is missing" in tab.shown


def test_a_page_that_counts_seconds_goes_on_counting(orchestrator, clock, server_clock):
    orchestrator.submit("pay/salaries"), orchestrator.work("tape is missing")
    tab = Tab("ada")
    clock.advance(17)
    server_clock.now += 17
    tab.poll()
    assert "17 s" in tab.shown


@pytest.mark.parametrize("url", ["/", "/errors/", "/plan/", "/pulse/"])
def test_a_shared_page_is_the_same_whoever_it_was_made_for(url):
    made = []
    for name in ("ada", "grace"):
        polls._pages.clear()
        made.append(Tab(name, url=url).shown)
    assert made[0] == made[1]


def test_viewers_with_other_rights_get_other_pages():
    operator, member, viewer = Tab("ada"), Tab("grace", "member"), Tab("edsger", "viewer")
    assert ["pay/salaries" in tab.shown for tab in (operator, viewer, member)] == [True, True, False]
    assert ["Resume" in tab.shown for tab in (operator, viewer)] == [True, False]


def test_somebody_who_is_not_signed_in_gets_no_page(server_clock):
    tab = Tab("ada")
    tab.client.cookies.clear()
    tab.made_at = "0"
    assert "/login/" in tab.poll()["HX-Redirect"]


def test_a_deactivated_user_gets_no_further_page(server_clock):
    tab = Tab("ada")
    users.set_active(tab.user, False, Principal("admin"))
    server_clock.now += 0.2
    tab.made_at = "0"
    assert "/login/" in tab.poll()["HX-Redirect"]


def test_the_cookie_of_somebody_who_has_signed_out_gets_no_further_page(server_clock):
    tab = Tab("ada")
    cookies = deepcopy(tab.client.cookies)
    tab.client.post("/logout/")
    tab.client.cookies, tab.made_at = cookies, "0"
    server_clock.now += 0.2
    assert "/login/" in tab.poll()["HX-Redirect"]


def test_a_member_who_is_taken_off_a_team_loses_its_orders(orchestrator, server_clock):
    User.objects.create(username="other", role="member")
    tab, team = Tab("ada", "member"), "{team: pay, workflows: ['pay/*'], viewers: [%s]}"
    seen = []
    for viewer in ("ada", "other"):
        orchestrator.apply(team % viewer)
        server_clock.now += 1.5
        tab.poll()
        seen.append("pay/salaries" in tab.shown)
    assert seen == [True, False]


def test_an_action_on_an_order_does_not_have_every_sign_in_checked_again(
    orchestrator, server_clock, django_assert_num_queries
):
    first, second = Tab("ada"), Tab("grace")
    server_clock.now += 0.2
    first.poll(), second.poll()
    orchestrator.submit("pay/salaries")
    server_clock.now += 1.5
    first.poll()
    with django_assert_num_queries(0):
        assert second.poll().status_code == 200


def test_a_page_made_with_new_rights_does_not_reach_those_who_have_the_old_ones(server_clock):
    promoted, member = Tab("ada", "member"), Tab("grace", "member")
    server_clock.now += 1.5
    promoted.poll(), member.poll()
    promoted.user.store_role(Role.ADMIN)  # The polls have had no news of this.
    polls._pages.clear()
    server_clock.now += 1.5
    promoted.poll(), member.poll()
    assert ["pay/salaries" in tab.shown for tab in (promoted, member)] == [True, False]
