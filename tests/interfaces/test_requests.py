"""What holds for every request, and what monitoring sees."""

import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import Postgres
from tests.support.system import HTTP
from tests.support.waiting import until

pytestmark = pytest.mark.django_db


def test_pages_allow_nothing_inline_and_no_frames(client):
    reply = client.get("/login/")
    assert reply["Content-Security-Policy"].startswith("default-src 'self';")
    assert ("unsafe" in reply["Content-Security-Policy"], reply["X-Frame-Options"]) == (False, "DENY")


def test_an_unknown_host_is_told_the_setting_but_may_ask_for_health(client, settings):
    settings.ALLOWED_HOSTS = ["localhost"]
    reply = client.get("/login/", headers={"Host": "other.example"})
    assert (reply.status_code, "ORCHMON_ALLOWED_HOSTS" in reply.text) == (400, True)
    assert client.get("/healthz", headers={"Host": "other.example"}).status_code == 200


def test_nul_is_refused_wherever_it_stands(client):
    replies = [client.get("/?q=%00"), client.get("/workflows/%00/"), client.post("/login/", {"username": "a\0"})]
    assert [reply.status_code for reply in replies] == [422] * 3


def test_a_form_with_too_many_fields_is_refused(client):
    reply = client.post("/login/", "a=1&" * 20_001, content_type="application/x-www-form-urlencoded")
    assert reply.status_code == 413


def test_a_refusal_is_a_page_or_for_htmx_a_sentence(browser_of):
    viewer = browser_of("viewer")
    sentence = viewer.get("/users/", headers={"HX-Request": "true"}).text
    assert sentence == "This needs the role admin, and viewer has the role viewer."
    assert f">{sentence}<" in viewer.get("/users/").text


def test_health_tells_that_no_clock_ticks(client):
    assert client.get("/healthz").json() == {"status": "ok", "database": True, "workers": 0, "clock": False}
    assert client.get("/healthz?workers=1").status_code == 503


def test_metrics_need_a_token(client, api, order_of):
    order_of("shop/broken", 2)
    assert client.get("/metrics").status_code == 401
    families = text_string_to_metric_families(api.client.get("/metrics").text)
    samples = {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}
    assert (
        samples["orchmon_orders", "failed", "shop/broken"] == samples["orchmon_errors", "shop/broken", "workflow"] == 2
    )
    assert samples["orchmon_workers_online",] == 0


def status_of(url, **headers):
    try:
        reply = HTTP.open(urllib.request.Request(url, headers=headers), timeout=60)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status


def test_an_outage_gives_503_everywhere_and_then_passes(postgres, new_system):
    with Postgres() as own:  # The fixture `postgres` skips the test where there is none.
        system = new_system(ORCHMON_DATABASE_URL=own.new_database())
        assert status_of(f"{system.url}/healthz?workers=1") == 200
        with HTTP.open(f"{system.url}/login/") as reply:
            cookie = reply.headers["Set-Cookie"].partition("_csrf")[0] + "_session=" + "a" * 32
        own.stop()
        assert {status_of(f"{system.url}{path}", Cookie=cookie) for path in ("/healthz", "/", "/users/")} == {503}
        assert {system.call("/orders")[0] for _ in range(10)} == {503}
        own.start()
        until(system.healthy, "/healthz")
        assert {system.call("/orders")[0] for _ in range(10)} == {200}
        system.__exit__()
