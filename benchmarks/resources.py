"""Times a burst whose jobs all need one resource, and a plain burst beside many orders that wait for one."""

from statistics import median

from tests.support.waiting import until

from .harness import SET_UPS, count, report, submit
from .speed import ORDERS, burst

ROUNDS, BLOCKED, BATCH = 3, 100_000, 10_000


def needing(name):
    return {"run": "true", "needs": name}


def with_a_resource(system, set_up, rounds=ROUNDS, orders=ORDERS):
    """The rounds alternate, so that a machine that slows down slows both alike."""
    system.apply({"resource": "shared", "capacity": 8})
    plain, needy = [], []
    for _ in range(rounds):
        plain.append(burst(system, orders=orders))
        needy.append(burst(system, needing("shared"), "needy", orders))
    report(f"{set_up}: plain burst", median(plain), "jobs/s")
    share = f"{median(needy) / median(plain):.0%} of the plain rate"
    report(f"{set_up}: every job needs a resource of capacity 8", median(needy), "jobs/s", share)


def block_orders(system, blocked):
    """A failed order keeps the only unit."""
    system.apply({"resource": "taken"})
    system.apply(
        {"workflow": "keeper", "steps": [{"needs": "taken", "keep_on_failure": True, "steps": {"fail": "no"}}]}
    )
    system.apply({"workflow": "blocked", "jobs": {"a": needing("taken")}, "steps": ["a"]})
    submit(system, "keeper", 1)
    for _ in range(blocked // BATCH):
        submit(system, "blocked", BATCH)
    until(lambda: count(system, "blocked", "waiting") == blocked, "the blocked orders", 600, every=1)


def beside_blocked_orders(harness, set_up, rounds=ROUNDS, orders=ORDERS, blocked=BLOCKED):
    """Two installations take turns. The second has the blocked orders."""
    with harness.system(set_up) as empty, harness.system(set_up) as crowded:
        block_orders(crowded, blocked)
        rates = {empty: [], crowded: []}
        for _ in range(rounds):
            for system, values in rates.items():
                values.append(burst(system, orders=orders))
    before, after = map(median, rates.values())
    report(f"{set_up}: plain burst beside {blocked:,} blocked orders", after, "jobs/s", f"{after / before:.0%} of none")


def main(harness):
    for set_up in SET_UPS:
        with harness.system(set_up) as system:
            with_a_resource(system, set_up)
        beside_blocked_orders(harness, set_up)
