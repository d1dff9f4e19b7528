"""Random workflows and actions: no job behind an approval runs without one, by a second person, for its values.

The generator notes which questions each job needs. The test keeps its own book of who did what, and asks the engine
nothing. Each value that a person gives is new, so an approval of other values never passes for it.
"""

import json
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random

from django.db import transaction

from orchestration import language
from orchestration.db.sql import POSTGRES
from orchestration.models import HistoryLine, Order, Run, Workflow
from orchestration.models.workflows import graph_of
from orchestration.operations import definitions, rules, waits
from orchestration.operations.actions import Target, find_action
from orchestration.operations.actions.perform import perform
from orchestration.operations.submit import Submission, submit
from orchestration.principal import SYSTEM, Principal, Way
from orchestration.refusals import Refusal
from tests.engine.random_driver import seeds, some

from .conftest import Orchestrator

PEOPLE = [Principal(name, way=Way.API) for name in ("ann", "bob", "cy", "di")]
VARIABLES = {"iban": "default", "size": "small", "items": "a\nb"}
BOTH_SIZES = frozenset({"big", "small"})
KINDS = ("call", "stream", "if", "fork", "call", "stream", "retry", "try")
RULE = {"restart_rule": "again", "match": {"workflow": "*"}, "every": "1m"}


class Generator:
    def __init__(self, rng):
        self.rng, self.numbers = rng, count(1)

    def workflow(self, name, steps, **keys):
        return {"workflow": name, "variables": VARIABLES, "steps": steps, **keys}

    def approval(self):
        name = f"q{next(self.numbers)}"  # Each has its own approvers, so that none can stand in for another.
        return {"approve": name, "by": [name, *(each.name for each in PEOPLE)], **some(self.rng, timeout="1h")}

    def job(self):
        return f"job{next(self.numbers)}"

    def block(self, depth):
        kinds = ["job", "job", "approve"] + [*KINDS] * bool(depth)
        return [step for _ in range(self.rng.randint(1, 2)) for step in self.steps(self.rng.choice(kinds), depth - 1)]

    def steps(self, kind, depth):
        """Returns one step of this kind. Each kind but a job comes with an approval."""
        label, join = {"label": f"step{next(self.numbers)}"}, some(self.rng, join_if_failed=True)
        match kind:
            case "job":
                return [self.job()]
            case "approve":
                return [self.approval() | label]
            case "stream":
                return [self.stream()]
            case "call":
                passed = {"variables": {"iban": "$iban", "size": "$size"}, "returns": "iban"}
                return [self.approval(), {"call": "callee", **label, **passed, **join}]
        inner = [self.approval(), *self.block(depth)]
        match kind:
            case "retry":
                return [{"retry": [self.job(), *inner], "tries": 2}]
            case "try":
                return [{"try": inner, "catch": [self.job(), self.rng.choice([{"finish": "failed"}, {"fail": "no"}])]}]
            case "if":
                return [{"if": "size == 'big'", "then": inner, "else": [self.job(), self.job()]}]
            case "fork":
                return [{"fork": {"x": inner, "y": [self.job(), self.job()]}, "returns": "iban", **join}]

    def stream(self):
        members = {}
        for name in (self.job() for _ in range(4)):
            whatever = {"if": ["succ", "abend", "fail"]}
            follows = [{"job": each} | self.rng.choice([{}, whatever, whatever]) for each in list(members)[-1:]]
            members[name] = {"follows": follows if self.rng.random() < 0.8 else []}
            members[name] |= self.approval() if self.rng.random() < 0.6 else {}
        return {"stream": members}

    def next_version(self, definition):
        new = deepcopy(definition)
        steps = new["steps"]
        approvals = [step for step in steps if isinstance(step, dict) and "approve" in step]
        if approvals and self.rng.random() < 0.6:
            steps.remove(self.rng.choice(approvals))
        else:
            steps.insert(self.rng.randrange(len(steps)), self.approval())
        return new


def note_needs(steps, before, sizes, needs):
    """Notes for each job and call the pairs of a question and a size that it needs. Returns those of what follows."""
    for step in steps:
        if isinstance(step, str) or "call" in step:
            needs[step if isinstance(step, str) else step["label"]] = before
        elif "approve" in step:
            before = before | {(step["approve"], size) for size in sizes}
        elif "if" in step:
            after = note_needs(step["then"], before, sizes & {"big"}, needs)
            before = note_needs(step["else"], after, sizes, needs)  # A big payment may not go this way instead.
        elif "stream" in step:
            for name, keys in step["stream"].items():
                own = {(keys["approve"], size) for size in sizes if "approve" in keys}
                needs[name] = before.union(own, *(needs[each["job"]] for each in keys["follows"]))
            before = before.union(*(needs[name] for name in step["stream"]))
        else:
            note_needs(step.get("catch", []), before, sizes, needs)
            blocks = [step.get("try", []), step.get("retry", []), *step.get("fork", {}).values()]
            before = before.union(*(note_needs(block, before, sizes, needs) for block in blocks))
    return before


@dataclass
class Past:
    """What has led to one order."""

    family: int
    barred: set = field(default_factory=set)  # These people may not approve it.
    versions: set = field(default_factory=set)
    moved_at: int = 0  # It got its version in this move.
    from_callers: frozenset = frozenset()


class Driver:
    def __init__(self, orchestrator, clock, rng, kind):
        self.orchestrator, self.clock, self.rng, self.generator = orchestrator, clock, rng, Generator(rng)
        self.needs, self.pasts, self.approvals, self.running, self.move_number = {}, {}, [], [], 0
        make = self.generator
        self.definitions = [
            make.workflow("callee", [make.job(), *make.block(0)]),
            make.workflow("main", [*make.steps(kind, rng.randint(0, 1)), make.job(), *make.block(rng.randint(0, 1))]),
            make.workflow("follower", [make.approval(), make.job()], trigger={"workflow": "callee"}),
        ]
        for definition in self.definitions:
            self.apply(definition)
        definitions.apply(language.read(json.dumps(RULE)), SYSTEM)
        self.moves = [self.end_a_run] * 8 + [self.answer] * 8 + [self.resume] * 8 + [self.suspend] * 2
        self.moves += [self.submit, self.judge_a_run, self.let_time_pass, self.rarely]
        self.checked = Counter()

    def apply(self, definition):
        needs = {}
        note_needs(definition["steps"], frozenset(), BOTH_SIZES, needs)
        jobs = {name: "true" for name in needs if name.startswith("job")}
        definitions.apply(language.read(json.dumps(definition | {"jobs": jobs})), SYSTEM)
        self.needs[Workflow.objects.get(name=definition["workflow"]).version_id] = needs

    def move(self):
        self.move_number += 1
        self.orders = list(Order.objects.order_by("id"))
        with suppress(Refusal):
            (self.rng.choice(self.moves) if any(not each.ended_at for each in self.orders) else self.submit)()
        self.claim()

    def claim(self, results=()):
        claimed = self.orchestrator.claim(results=results)
        self.note_new_orders()
        for run in claimed:
            self.check(run)
        self.running += claimed

    def note_new_orders(self):
        for order in Order.objects.exclude(id__in=self.pasts).order_by("id"):
            if order.parent_id:
                parent = self.pasts[order.parent_id]
                past = replace(parent, barred=set(parent.barred), versions=set(parent.versions))
                if not order.branch:
                    called_at = self.needed_by(parent, order.position.part.partition("/")[0])
                    past = replace(past, versions={order.version_id}, from_callers=called_at)
            else:
                # The reason of a trigger's order, and each reason that this test gives, names the order before it.
                earlier = self.pasts[int(order.reason.split()[2])].barred if order.reason else set()
                past = Past(order.id, {order.submitted_by, *earlier}, {order.version_id})
            self.pasts[order.id] = past

    def needed_by(self, past, step):
        return past.from_callers.union(*(self.needs[version].get(step, ()) for version in past.versions))

    def check(self, run):
        past, values = self.pasts[run.order.id], (run.variables["iban"], run.variables["size"])
        for question in (question for question, size in self.needed_by(past, run.job) if size == values[1]):
            given = [at for *facts, at in self.approvals if facts == [past.family, question, values[0]]]
            assert max(given, default=-1) >= past.moved_at, f"{run.job} of order {run.order.id} runs without {question}"
            self.checked["after a change" if "changed" in values[0] or past.moved_at else "as submitted"] += 1

    def do(self, name, who, keys, target=Target.ORDER, **options):
        return perform(find_action(target, name), who, keys, options)

    def an_order(self, fits):
        return self.rng.choice([each for each in self.orders if fits(each)] or self.orders)

    def values(self, who, verb):
        return {"iban": f"{who.name} {verb} {self.move_number}", "size": self.rng.choice(["big", "small"])}

    def a_step(self, graph):
        return self.rng.choice([key for key, node in graph.nodes.items() if not node.branch_key])

    def submit(self):
        who, name, reason = self.rng.choice(PEOPLE), self.rng.choice(["main", "main", "main", "callee"]), ""
        at = self.a_step(Workflow.objects.get(name=name).graph) if self.rng.random() < 0.3 else ""
        if self.running and self.rng.random() < 0.4:
            source = self.rng.choice(self.running).order.id
            who, reason = Principal(f"order {source}", way=Way.JOB), f"after order {source}"
        submit([Submission(name, self.values(who, "submitted"), at=at, reason=reason)], who)

    def end_a_run(self):
        if self.running:
            run = self.running.pop(self.rng.randrange(len(self.running)))
            self.claim([self.orchestrator.result(run, "it failed" if self.rng.random() < 0.45 else "")])

    def answer(self):
        order = self.an_order(lambda each: each.position.approvals and each.position.approvals.asked)
        who, before = self.rng.choice(PEOPLE), HistoryLine.objects.filter(order=order).count()
        past, iban = self.pasts[order.id], order.variables.values["iban"]
        if self.do("reject" if self.rng.random() < 0.25 else "approve", who, [order.id]).changed:
            for line in HistoryLine.objects.filter(order=order).order_by("id")[before:]:
                if line.kind == "approved":
                    assert who.name not in {*past.barred, iban.split()[0]}, f"{who.name} approves order {order.id}"
                    self.approvals.append((past.family, line.entry.question, iban, self.move_number))

    def resume(self):
        order, who = self.an_order(lambda each: each.state in ("failed", "suspended")), self.rng.choice(PEOPLE[:2])
        at = self.rng.choice(
            [key for key, node in order.graph.nodes.items() if node.branch_key == order.position.branch_key]
        )
        options = self.rng.choice([{}, {}, {"at": at}, {"at": at}, {"skip": True}])
        options |= self.rng.choice([{}, {"variables": self.values(who, "changed")}])
        if self.rng.random() < 0.2:
            options["latest"] = True
            self.redefine(order.graph.workflow.name)
        if self.do("resume", who, [order.id], **options).changed:
            past, version = self.pasts[order.id], Order.objects.get(id=order.id).version_id
            past.versions.add(version)
            if version != order.version_id:
                past.moved_at = self.move_number
            if version != order.version_id or "variables" in options:
                past.barred.add(who.name)

    def redefine(self, name):
        place = [each["workflow"] for each in self.definitions].index(name)
        self.definitions[place] = self.generator.next_version(self.definitions[place])
        self.apply(self.definitions[place])

    def suspend(self):
        self.do("suspend", PEOPLE[0], [self.an_order(lambda each: not each.ended_at).id])

    def judge_a_run(self):
        if failed := list(Run.objects.filter(state="abend").order_by("-id").values_list("id", flat=True)[:3]):
            self.do(self.rng.choice(["confirm", "rerun"]), PEOPLE[0], [self.rng.choice(failed)], Target.RUN)

    def let_time_pass(self):
        self.clock.advance(self.rng.choice([120, 4000]))
        waits.end_due_waits()
        rules.run_due(["default"], lambda rule: None)

    def rarely(self):
        order, who, everyone = self.rng.choice(self.orders), self.rng.choice(PEOPLE), [each.id for each in self.orders]
        match self.rng.randrange(4):
            case 0:
                self.do("release", who, [order.id])
            case 1:
                self.do("restart", who, everyone, Target.FAILED_ORDER)
            case 2:
                self.do("resume", who, everyone, skip=True)
            case 3:
                options = some(self.rng, at=self.a_step(graph_of(order.version_id)))
                self.do("cancel", who, [order.id], kill=False)
                self.do("resubmit", who, [order.id], reason=f"after order {order.id}", **options)


def test_no_job_behind_an_approval_runs_without_one(db, clock):
    checked = Counter()
    for seed in seeds(2 if POSTGRES else 14):  # What is checked here does not depend on the database.
        with transaction.atomic():
            driver = Driver(Orchestrator(), clock, Random(seed), KINDS[seed % len(KINDS)])
            for _ in range(130):
                driver.move()
            checked += driver.checked
            transaction.set_rollback(True)
        graph_of.cache_clear()  # The next seed's versions get the same ids.
    assert min(checked["as submitted"], checked["after a change"]) > 0, "too few jobs got behind an approval"
