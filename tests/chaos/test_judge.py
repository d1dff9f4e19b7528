"""The chaos test can fail."""

import json

import pytest

from tests.chaos import faults
from tests.chaos.judge import Evidence
from tests.chaos.lab import UNGUARDED, Production
from tests.support.waiting import until

STORED = "store 9 start 0, store 9 ok"


def test_with_a_guard_switched_off_it_finds_an_overlap(tmp_path, postgres, redis):
    with Production(tmp_path, workers=2, **UNGUARDED) as lab:
        lab.submit(["long-failover-1"])
        (first,) = until(lambda: lab.evidence().runs["long-failover-1", "long"], "the job to start")
        with faults.freeze(lab, first.workstation):
            until(lambda: lab.evidence().runs["long-failover-1", "store"], "the order to go on elsewhere")
        assert "overlap" in kinds(lab.evidence())


def kinds(evidence):
    return sorted({each.partition(":")[0] for each in evidence.findings()})


def evidence_of(item, records, alerts=(), subjects=()):
    lines = ["{} {} {} w {}".format(item, *each.split(maxsplit=2)) for each in records.split(", ") if each]
    told = [json.dumps({"order": 1, "run": run, "phase": phase, "final": True}) + "\n" for phase, run in alerts]
    mails = [{"Message-ID": subject, "Subject": subject} for subject in subjects]
    return Evidence({item: 1}, "\n".join(lines), "".join(told), mails)


@pytest.mark.parametrize(
    ("records", "lost", "expected"),
    [
        (f"long 1 start 0, long 1 ok, {STORED}", [], []),
        (f"long 1 start 0, long 1 kept 1, long 2 start 1, long 2 ok, {STORED}", [1], []),
        ("", [], ["stuck"]),
        ("long 1 start 0, long 1 ok", [], ["stuck"]),
        (f"long 1 start 0, {STORED}, long 1 ok", [], ["early"]),
        (f"long 1 start 0, long 2 start 0, long 1 tick, long 2 ok, {STORED}", [1], ["overlap"]),
        (f"long 1 start 0, long 1 ok, long 2 start 0, long 2 ok, {STORED}", [], ["repeat"]),
        (f"long 1 start 0, long 1 start 0, long 1 ok, {STORED}", [1], ["repeat"]),
        (f"long 1 start 0, long 1 kept 2, long 2 start 1, long 2 ok, {STORED}", [1], ["checkpoint"]),
    ],
)
def test_each_kind_of_broken_promise_is_found(records, lost, expected):
    assert kinds(evidence_of("long-failover-1", records, [("machine", run) for run in lost])) == expected


def test_a_final_failure_must_reach_the_channel_and_the_mailbox():
    records = "doom 1 start 0, doom 1 failed, doom 2 start 0, doom 2 failed"
    assert kinds(evidence_of("doomed-1", records)) == ["unmailed", "unnotified"]
    assert kinds(evidence_of("doomed-1", records, [("run", 2)], ["chaos/doomed failed in order 1"] * 2)) == []
