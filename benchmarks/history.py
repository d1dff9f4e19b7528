"""Every page and list with a million orders, beside the same with a hundredth of that; and the burst on top."""

import json
import subprocess
import sys
from functools import partial
from statistics import median

from .bench import ROOT, SET_UPS, Visitor, p95, report, timed
from .fill import name_of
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
    "/?q=order_13.xml",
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
    "/errors",
    f"/errors?workflow={FLOW}",
    "/errors?phase=launch",
    "/errors?job=extract",
    "/errors/groups",
    "/notifications",
    f"/notifications?workflow={FLOW}",
    "/workstations",
]


def requests(system):
    """By name, the path and the headers of each."""
    known = system.api("/errors?limit=1")["items"][0]
    kinds = [
        ("page", PAGES, "", {}),
        ("poll", POLLED, "", {"HX-Request": "true", "HX-Trigger": "poller"}),
        ("API", CALLS, "/api/v1", {"Authorization": f"Bearer {system.token}"}),
    ]
    return {
        f"{kind} {path}": (prefix + path.format(**known), headers)
        for kind, paths, prefix, headers in kinds
        for path in paths
    }


def costs(system):
    """By name, the p95 in milliseconds and the number of queries."""
    visitor, wanted = Visitor(system), requests(system)
    looks = [partial(visitor.get, path, **headers) for path, headers in wanted.values()]
    times = [p95([timed(look) * 1000 for _ in range(SAMPLES + 2)][2:]) for look in looks]
    command = [sys.executable, "-m", "benchmarks.queries", json.dumps(list(wanted.values()))]
    queries = json.loads(subprocess.check_output(command, env=system.env, cwd=ROOT))
    return dict(zip(wanted, zip(times, queries, strict=True), strict=True))


def compare(set_up, few, many):
    for name, (time, queries) in many.items():
        small_time, small_queries = few[name]
        ratio = f"{time / small_time:.1f} times the small one's {small_time:.1f}"
        report(f"{set_up}: {name}", time, "ms", f"{ratio}; {queries} queries against {small_queries}")
    differing = [name for name in many if many[name][1] != few[name][1]]
    report(
        f"{set_up}: requests whose number of queries differs", len(differing), f"of {len(many)}", ", ".join(differing)
    )


def main(bench):
    for set_up in SET_UPS:
        with bench.system(set_up, history=SMALL) as small, bench.system(set_up, history=LARGE) as large:
            compare(set_up, costs(small), costs(large))
            plain, on_top = map(median, zip(*((burst(small), burst(large)) for _ in range(3)), strict=True))
            report(f"{set_up}: burst on 3 million runs", on_top, "jobs/s", f"{on_top / plain:.0%} of {plain:,.0f}")
