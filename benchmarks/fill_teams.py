"""Adds teams to what `benchmarks.fill` has made: `python -m benchmarks.fill_teams PASSWORD`. It prints their tokens.

Each team has one member, who is named like it. Two of the teams get workflows of their own, to which some finished
orders are moved.
"""

import json
import sys

from orchestration.principal import Principal
from orchestration.startup import open_database

TEAMS = {
    "few": "rare/*",  # It has one in a thousand orders, from all through the history.
    "old": "archive/*",  # It has half of the oldest tenth, and nothing since.
    "some": "folder-1/*",  # It has a seventh.
    "many": "folder-*",  # It has nearly all, in 50 workflows.
}
FILL = Principal("fill")


def move_orders(source, target, chosen):
    """Gives these finished orders, with their runs and counts, to a new workflow that is like `source`."""
    from django.db.models import Count, F

    from orchestration import language
    from orchestration.models import Order, OrderCount, Run, Workflow
    from orchestration.operations import definitions

    text = Workflow.objects.get(name=source).version.source.replace(source, target)
    definitions.apply(language.read(text), FILL)
    workflow = Workflow.objects.get(name=target)
    orders = Order.objects.alias(turn=F("id") % 2000).filter(state="finished", **chosen)
    moved = dict(orders.values_list("workflow_id").annotate(Count("id")))
    for workflow_id, count in [*((each, -count) for each, count in moved.items()), (workflow.id, sum(moved.values()))]:
        # Each move has a shard of its own, which no worker writes to.
        OrderCount.objects.create(hour=0, workflow_id=workflow_id, name="finished", shard=workflow.id, count=count)
    Run.objects.filter(order__in=orders).update(workflow=workflow)
    orders.update(workflow=workflow, version=workflow.version)


def add_teams(password):
    from django.db import connection, transaction

    from console.accounts import tokens, users
    from orchestration import language
    from orchestration.models import Order
    from orchestration.operations import definitions

    oldest = Order.objects.latest("id").id // 10
    with transaction.atomic():
        for number in (0, 1):
            move_orders(
                "folder-0/flow-0",
                f"archive/flow-{number}",
                {"id__lt": oldest, "turn__range": (1000 * number, 1000 * number + 550)},
            )
            move_orders("folder-0/flow-0", f"rare/flow-{number}", {"turn": 1000 * number + 700})
    text = "\n---\n".join(f"team: {name}\nworkflows: {glob}\noperators: {name}" for name, glob in TEAMS.items())
    definitions.apply(language.read(text), FILL)
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")
    return {name: tokens.create(users.create_user(name, "member", password, FILL), "bench", FILL) for name in TEAMS}


if __name__ == "__main__":
    open_database()
    print(json.dumps(add_teams(sys.argv[1])))
