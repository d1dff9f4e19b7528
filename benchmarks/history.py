"""Times every page and list, and the burst, with a million orders stored and with a hundredth of that."""

import json
import subprocess
import sys
from functools import partial
from statistics import median

from . import members
from .fill import name_of
from .harness import ROOT, SET_UPS, SignedInClient, p95, report, timed
from .speed import burst

LARGE, SMALL, SAMPLES = 1_000_000, 10_000, 20
FLOW = name_of(1)
PAGES = [
    "/",
    "/?state=failed",
    "/?state=finished",
    "/?state=running",
    "/?folder=folder-1",
    f"/?workflow={FLOW}",
    "/?q=order_13-0.xml&state=all",
    "/?q=file=order_13-0.xml",
    "/?q=order_13-*.xml&state=all",
    "/?q=order&state=all",
    "/?q=tablespace",
    "/?q=zz",
    "/?q=file=2",
    "/?q=order_7&state=failed",
    "/?q=no-such-text",
    "/?q=no-such-text&state=all",
    "/?q=no-such-text&folder=folder-1",
    "/orders/{order}/",
    "/errors/",
    "/errors/{signature}/",
    "/runs/",
    "/runs/?state=abend",
    f"/runs/?workflow={FLOW}",
    f"/runs/?workflow={name_of(0)}&state=abend",
    "/runs/?job=extract&state=abend",
    "/runs/?workstation=local",
    "/runs/?job=extract&workstation=gateway",
    "/runs/{run}/",
    "/notifications/",
    "/workflows/",
    "/workstations/",
]
POLLED = ["/", "/orders/{order}/", "/errors/", "/runs/", "/notifications/", "/workstations/"]
CALLS = [
    "/orders",
    "/orders?state=failed",
    f"/orders?workflow={FLOW}",
    f"/orders?workflow={FLOW}&state=cancelled",
    "/orders/counts",
    "/orders/{order}",
    "/orders/{order}/runs",
    "/orders/{order}/events",
    "/runs?state=abend",
    "/runs?job=extract&workstation=gateway",
    f"/runs?workflow={FLOW}&job=load&state=abend&workstation=retired",
    "/runs?state=abend&workstation=retired",
    "/errors",
    f"/errors?workflow={FLOW}",
    "/errors?phase=launch",
    "/errors?job=extract",
    "/errors/groups",
    "/notifications",
    f"/notifications?workflow={FLOW}",
    "/workstations",
]
KINDS = [
    ("page", PAGES, "", {}),
    ("poll", POLLED, "", {"HX-Request": "true", "HX-Trigger": "poller"}),
    ("API", CALLS, "/api/v1", {}),
]


def requests(system):
    """Returns the path and the headers of each request, by name."""
    first_error, token = system.api("/errors?limit=1")["items"][0], {"Authorization": f"Bearer {system.token}"}
    return {
        f"{kind} {path}": (prefix + path.format(**first_error), headers | token)
        for kind, paths, prefix, headers in KINDS
        for path in paths
    }


def costs(system):
    """Returns each request's p95 in milliseconds and its number of queries, by name."""
    client, by_name = SignedInClient(system), requests(system)
    fetches = [partial(client.get, path, **headers) for path, headers in by_name.values()]
    times = [p95([timed(fetch) * 1000 for _ in range(SAMPLES + 2)][2:]) for fetch in fetches]
    command = [sys.executable, "-m", "benchmarks.queries", json.dumps(list(by_name.values()))]
    queries = json.loads(subprocess.check_output(command, env=system.env, cwd=ROOT))
    return dict(zip(by_name, zip(times, queries, strict=True), strict=True))


def compare(set_up, few, many):
    for name, (time, queries) in many.items():
        small_time, small_queries = few[name]
        ratio = f"{time / small_time:.1f} times the small one's {small_time:.1f}"
        report(f"{set_up}: {name}", time, "ms", f"{ratio}; {queries} queries against {small_queries}")
    differing = [name for name in many if many[name][1] != few[name][1]]
    report(
        f"{set_up}: requests whose number of queries differs", len(differing), f"of {len(many)}", ", ".join(differing)
    )


def main(harness):
    for set_up in SET_UPS:
        with harness.system(set_up, history=SMALL) as small, harness.system(set_up, history=LARGE) as large:
            compare(set_up, costs(small), costs(large))
            members.compare(set_up, large, KINDS)
            plain, on_top = map(median, zip(*((burst(small), burst(large)) for _ in range(3)), strict=True))
            report(f"{set_up}: burst on 3 million runs", on_top, "jobs/s", f"{on_top / plain:.0%} of {plain:,.0f}")
