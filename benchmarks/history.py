"""Every page and list with a million orders, beside the same with a hundredth of that; and the burst on top."""

from functools import partial
from statistics import median

from .bench import SET_UPS, Visitor, p95, report, timed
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
    "/orders/{order}/",
    "/errors/",
    "/errors/{signature}/",
    "/runs/",
    "/runs/?state=abend",
    f"/runs/?workflow={FLOW}",
    f"/runs/?workflow={name_of(0)}&state=abend",
    "/runs/?job=extract&state=abend",
    "/runs/?workstation=local",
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
    "/errors",
    f"/errors?workflow={FLOW}",
    "/errors?phase=launch",
    "/errors?job=extract",
    "/errors/groups",
    "/notifications",
    f"/notifications?workflow={FLOW}",
    "/workstations",
]


def times(system):
    """The p95 of each, in milliseconds."""
    visitor, known = Visitor(system), system.api("/errors?limit=1")["items"][0]
    looks = {f"page {path}": partial(visitor.get, path.format(**known)) for path in PAGES}
    looks |= {f"poll {path}": partial(visitor.poll, path.format(**known)) for path in POLLED}
    looks |= {f"API {path}": partial(system.api, path.format(**known)) for path in CALLS}
    return {name: p95([timed(look) * 1000 for _ in range(SAMPLES + 2)][2:]) for name, look in looks.items()}


def main(bench):
    for set_up in SET_UPS:
        with bench.system(set_up, history=SMALL) as small, bench.system(set_up, history=LARGE) as large:
            few, many = times(small), times(large)
            for name, value in many.items():
                report(
                    f"{set_up}: {name}", value, "ms", f"{value / few[name]:.1f} times the small one's {few[name]:.1f}"
                )
            plain, on_top = map(median, zip(*((burst(small), burst(large)) for _ in range(3)), strict=True))
            report(f"{set_up}: burst on 3 million runs", on_top, "jobs/s", f"{on_top / plain:.0%} of {plain:,.0f}")
