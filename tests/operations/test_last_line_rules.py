"""Rules that release 0.1.0 stored match the failures that they matched there, and no others."""

import json
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from orchestration.causes import signature_of
from orchestration.engine.states import RunState
from orchestration.models import ErrorEntry, Rule
from orchestration.operations.results import RunResult
from orchestration.queries.logs import Stream
from orchestration.queries.rules import matching
from orchestration.worker.jobs.failure import CauseFinder
from orchestration.worker.jobs.log import Log
from orchestration.worker.jobs.masking import mask_for
from tests.causes.reading import TOOL_OUTPUT

SUMMARY = "command terminated with exit code 1"


def report(run, output, state=RunState.ABEND):
    """Returns the result that a worker would report for a run with this output."""
    log, result = Log(mask_for((), ())), RunResult(run.run, run.order, state, "exit 1", 1)
    for stream, text in output:
        log.write(Stream.ERR if stream == "stderr" else Stream.OUT, text.encode())
    log.close()
    CauseFinder(SimpleNamespace(retry_on_outage=lambda work: work())).describe(result, run, None, log)
    return result


@pytest.fixture
def fail(orchestrator):
    """Returns a function that fails one order with the given output."""
    orchestrator.apply("workflow: old/load\njobs: {load: x}\nsteps: [load]")

    def fail(output):
        (order,) = orchestrator.submit("old/load")
        (run,) = orchestrator.claim()
        orchestrator.claim(results=[report(run, output)])
        return order

    return fail


def apply_rule(orchestrator, name, match, **keys):
    orchestrator.apply(json.dumps({"restart_rule": name, "match": match, **keys}, ensure_ascii=False))


def upgrade():
    migration = import_module("orchestration.migrations.0006_rules_keep_matching_the_last_line")
    migration.mark_rules(apps, SimpleNamespace(connection=connection))


def matched_by(name):
    rule = Rule.objects.get(name=name)
    return set(matching(rule.definition, rule.matches_last_line).values_list("order_id", flat=True))


def test_every_recorded_signature_and_text_matches_what_it_did(orchestrator, fail):
    released = {fail(case["output"]): case["release_0_1_0"] for case in TOOL_OUTPUT}
    for order, entry in released.items():
        apply_rule(orchestrator, f"signature-{order}", {"signature": entry["signature"]})
        apply_rule(orchestrator, f"text-{order}", {"text": entry["text"][:40].strip()})
    upgrade()
    for order, entry in released.items():
        part = entry["text"][:40].strip().lower()
        same_signature = {other for other, each in released.items() if each["signature"] == entry["signature"]}
        assert matched_by(f"signature-{order}") == same_signature
        assert matched_by(f"text-{order}") == {
            other for other, each in released.items() if part in each["text"].lower()
        }


def test_old_and_new_rules_each_see_their_own_text_signature_and_stack(orchestrator, fail):
    alone = fail([("stderr", "error: the link is down\n")])
    above_a_summary = fail([("stderr", f"error: the link is down\n{SUMMARY}\n")])
    on_stdout = fail([("stdout", "error: the link is down\n")])
    signature = ErrorEntry.objects.get(order_id=alone).signature
    matches = {"text": "link is down", "signature": signature, "stack": "link is down"}
    for key, value in matches.items():
        apply_rule(orchestrator, f"old-{key}", {key: value})
    upgrade()
    for key, value in matches.items():
        apply_rule(orchestrator, f"new-{key}", {key: value})
        assert matched_by(f"new-{key}") == {alone, above_a_summary, on_stdout}
    assert [matched_by(f"old-{key}") for key in matches] == [{alone}, {alone}, {alone, above_a_summary}]


def test_a_rule_stays_old_until_what_it_asks_of_the_output_changes(orchestrator, fail):
    order = fail([("stderr", f"error: the link is down\n{SUMMARY}\n")])
    apply_rule(orchestrator, "r", {"text": SUMMARY})
    upgrade()
    apply_rule(orchestrator, "r", {"text": SUMMARY, "job": "load"}, limit=3)
    assert matched_by("r") == {order}
    apply_rule(orchestrator, "r", {"text": "link is down"})
    assert matched_by("r") == {order}


@pytest.mark.parametrize(
    ("states", "phase"), [([RunState.FAIL], "launch"), ([RunState.ABEND, RunState.ABEND], "recovery")]
)
def test_the_last_lines_signature_has_the_phase_of_the_entry(orchestrator, states, phase):
    orchestrator.apply("workflow: w\njobs: {load: {run: x, recovery: {after: mend}}, mend: x}\nsteps: [load]")
    orchestrator.submit("w")
    runs = orchestrator.claim()
    for state in states:
        result = report(runs[0], [("stderr", f"error: the link is down\n{SUMMARY}\n")], state)
        runs = orchestrator.claim(results=[result])
    entry = ErrorEntry.objects.get()
    assert (entry.phase, entry.run.last_line_signature) == (phase, signature_of("w", entry.job, phase, 1, SUMMARY))
