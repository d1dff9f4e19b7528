import argparse
import os
import platform

from . import (
    audit,
    drill,
    features,
    footprint,
    history,
    holds,
    importing,
    load,
    nights,
    other_work,
    overload,
    plan,
    resources,
    sizes,
    speed,
    starts,
    triggers,
    waiting,
)
from .harness import Harness

BENCHMARKS = {
    "speed": speed.main,
    "load": load.main,
    "latency": load.latency,
    "polls": load.quiet_polls,
    "footprint": footprint.main,
    "drill": drill.main,
    "breaker": drill.with_breaker,
    "holds": holds.main,
    "sizes": sizes.main,
    "resources": resources.main,
    "waiting": waiting.main,
    "starts": starts.main,
    "nights": nights.main,
    "plan": plan.main,
    "features": features.main,
    "other-work": other_work.main,
    "overload": overload.main,
    "triggers": triggers.main,
    "importing": importing.main,
    "audit": audit.main,
    "history": history.main,
    "other-peers": speed.others,
}

parser = argparse.ArgumentParser("python -m benchmarks", description="Needs Linux, PostgreSQL and Redis.")
parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)}; by default all but other-peers")
names = parser.parse_args().names or list(BENCHMARKS)[:-1]
if unknown := set(names) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark {', '.join(unknown)}")
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
with Harness() as harness:
    for name in names:
        print(f"\n{name}", flush=True)
        BENCHMARKS[name](harness)
