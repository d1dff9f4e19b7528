"""Times a member's pages against an admin's, for teams with few, some, many and only old orders."""

import json
import re
import subprocess
import sys
from functools import partial
from statistics import median

from .harness import ROOT, SignedInClient, report, timed

SAMPLES = 7


def own_things(client, token):
    """Returns the names and ids that take the place of those in the admin's requests."""

    def newest(path):
        return json.loads(client.get(f"/api/v1{path}?limit=1", Authorization=f"Bearer {token}"))["items"]

    (run,) = newest("/runs")
    return {"order": run["order"], "run": run["id"], "workflow": run["workflow"]} | next(iter(newest("/errors")), {})


def for_the_team(path, things):
    path = re.sub(r"folder-\d+/flow-\d+", things["workflow"], path.format(**things))
    return path.replace("folder=folder-1", f"folder={things['workflow'].partition('/')[0]}")


def compare(set_up, system, kinds):
    """`kinds` has the paths of each kind of request, with their prefix and headers. The two users take turns."""
    command = [sys.executable, "-m", "benchmarks.fill_teams", system.password]
    tokens, admin = json.loads(subprocess.check_output(command, env=system.env, cwd=ROOT)), SignedInClient(system)
    for team, token in tokens.items():
        member = SignedInClient(system, team)
        things = own_things(member, token)
        for kind, paths, prefix, headers in kinds:
            ratios = {}
            for path in (for_the_team(each, things) for each in paths if "signature" in things or "{sig" not in each):
                fetches = [
                    partial(client.get, prefix + path, **headers | {"Authorization": f"Bearer {its_token}"})
                    for client, its_token in ((admin, system.token), (member, token))
                ]
                admins, members = map(median, zip(*(map(timed, fetches) for _ in range(SAMPLES)), strict=True))
                ratios[f"{path} ({members * 1000:.1f} ms)"] = members / admins
            worst = max(ratios, key=ratios.get)
            note = f"the middle one {median(ratios.values()):.2f}; the worst is {worst}"
            report(f"{set_up}: {kind}, for the team '{team}'", ratios[worst], "x admin", note)
