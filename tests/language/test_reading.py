import json
import subprocess
import sys

import pytest
from pydantic import ValidationError

from orchestration import language
from orchestration.language import read, restore

EVERYTHING = """\
# Every key.
workflow: finance/close
description: Schließt den Tag 😀
workstation: linux
variables: {a: 0030, b: 10:30, c: NO, shops: [oslo, rome], none: , partner: {required: true}}
serial: partner
max_parallel: 3
deadline: 1h30m
schedule: {cron: "30 2 * * MON", timezone: europe/berlin, variables: {partner: x}, missed: ALL, overlap: skip}
jobs:
  short: "true"
  load:
    run: ./load.sh
    workstation: db
    directory: ~
    env: {A: "${shop}-$$", B: {from: date}, C: {secret: SFTP}}
    timeout: 30m
    grace: 250ms
    return_codes: {success: [0, 2], warning: "1,4..6"}
    fail_on_stderr: yes
    Recovery: {on_failure: Restart, on_machine_failure: failover, attempts: 5, every: 60, only_codes: 7,
      after: short, reset_variables: true}
    mail: {on: [ERROR, success], to: "Ops <ops@example.com>", cc: [a@example.com], only_final: true, after_failures: 2}
    notify: false
    keep_processes: true
    keep_checkpoint: true
steps:
  - {job: short, label: first}
  - {retry: load, tries: Unlimited, delays: 10s}
  - {try: short, catch: }
  - {if: $js7TryCount > 1, then: {fail: no}, else: {finish: FAILED, message: why}}
  - {fork: {z: short, a: load}, join_if_failed: true}
  - {for_each: shop, in: shops, steps: {if: shop == "oslo", then: load}, max_parallel: 2}
  - stream: {short: , load: {follows: {job: short, if: [ABEND, fail]}}}
---
restart_rule: erp  # stays in the source
match: {workflow: "edi/*", phase: RUN, return_code: 7, signature: 0123456789ABCDEF}
rate: 0.5
---
notifications: general
mail: {to: ops@example.com}
channels: [{log_file: alerts}, {URL: {secret: SLACK}, on: success, workflow: "edi/*"}]
"""


def test_a_workflow():
    workflow = read(EVERYTHING)[0].definition
    defaults = [variable.default for variable in workflow.variables.values()]
    assert defaults == ["0030", "10:30", "NO", "oslo\nrome", "", ""]
    assert (workflow.serial, workflow.deadline, workflow.schedule[0].timezone) == ("partner", 5400, "Europe/Berlin")
    job = workflow.jobs["load"]
    assert (job.directory, job.grace, job.return_codes.warning) == ("~", 0.25, {1, 4, 5, 6})
    assert (job.env["A"], job.env["B"].command, job.env["C"].name) == ("${shop}-$$", "date", "SFTP")
    assert (job.mail.on, job.mail.to) == ({"error", "success"}, ("ops@example.com",))
    assert (job.recovery.on_failure, job.recovery.only_codes, job.recovery.after.job) == ("restart", {7}, "short")
    with pytest.raises(ValidationError, match="frozen"):
        job.run = "other"


def test_steps():
    first, retry, attempt, choice, fork, loop, stream = read(EVERYTHING)[0].definition.steps
    assert first == language.JobStep(job="short", label="first")
    assert (retry.tries, retry.delays, attempt.catch) == (None, (10.0,), ())
    assert (choice.then[0].message, choice.otherwise[0].outcome) == ("no", "failed")
    assert (list(fork.branches), loop.name, loop.variable) == (["z", "a"], "shop", "shops")
    follows = {name: job.follows for name, job in stream.jobs.items()}
    assert follows == {"short": (), "load": (language.Dependency(job="short", states={"abend", "fail"}),)}


def test_a_rule_and_notification_settings():
    _, rule, settings = (document.definition for document in read(EVERYTHING))
    assert (rule.match.phase, rule.match.signature, rule.match.job) == ("run", "0123456789abcdef", None)
    assert (rule.every, rule.limit, rule.rate, rule.workstation) == (30, 10, 0.5, "default")
    log, url = settings.channels
    assert (settings.mail.on, log.on, log.workflow) == ({"error"}, {"error", "warning"}, "*")
    assert (url.kind, url.target.name, url.on) == ("url", "SLACK", {"success"})


def test_each_document_has_its_own_source_and_lines():
    workflow, rule, _ = documents = read(EVERYTHING)
    assert workflow.source.startswith("# Every key.")
    assert rule.source.startswith("restart_rule: erp  # stays")
    assert [read(each.source)[0].data for each in documents] == [each.data for each in documents]
    assert (workflow.line_of("jobs", "load", "recovery"), workflow.line_of("jobs", "short", "run")) == (21, 11)
    assert rule.line_of("rate") == 38


def test_data_survives_a_store_that_sorts_keys():
    for document in read(EVERYTHING):
        assert restore(json.loads(json.dumps(document.data, sort_keys=True))) == document.definition
    steps = restore(json.loads(json.dumps(read(EVERYTHING)[0].data, sort_keys=True))).steps
    assert (list(steps[4].branches), list(steps[6].jobs)) == (["z", "a"], ["short", "load"])


def test_the_same_meaning_is_the_same_data():
    short = "workflow: w\njobs: {a: x}\nsteps: a"
    long = "STEPS: [{job: a}]\nworkflow: w\nserial: no\njobs: {a: {run: x, grace: 10s, recovery: stop, mail: null}}"
    assert read(short)[0].data == read(long)[0].data == {"workflow": "w", "jobs": {"a": {"run": "x"}}, "steps": ["a"]}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: f"# head\n%YAML 1.1\n---\n{text}...\n---\n# tail\n",
        lambda text: "\n---\n".join(json.dumps(each.data, indent="\t") for each in read(text)),
    ],
    ids=["bom", "crlf", "cr", "blanks", "markers", "json"],
)
def test_files_as_people_save_them(save):
    assert [each.data for each in read(save(EVERYTHING))] == [each.data for each in read(EVERYTHING)]


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_json_keeps_every_character(ensure_ascii):
    text = "😀 \\ud83d \t\x7f\x85\u2028\ufeff\uffff/\"'"
    data = {"workflow": "w", "description": text, "deadline": None, "steps": {"fail": "null"}}
    workflow = read("\t" + json.dumps(data, ensure_ascii=ensure_ascii))[0].definition
    assert (workflow.description, workflow.deadline, workflow.steps[0].message) == (text, None, "null")


def test_own_keys_win_over_merged_ones():
    text = "workflow: w\nsteps: c\njobs:\n a: &a {run: a, grace: 1}\n b: &b {run: b, grace: 2, timeout: 3}\n"
    job = read(text + " c: {<<: [*a, *b], run: c}")[0].definition.jobs["c"]
    assert (job.run, job.grace, job.timeout) == ("c", 1, 3)


@pytest.mark.parametrize("steps", ["[{job: a, label: a}]", "[a, a, {job: b, label: a}]"])
def test_a_label_may_be_a_jobs_name_where_that_is_clear(steps):
    assert read(f"workflow: w\njobs: {{a: x, b: x}}\nsteps: {steps}")[0].definition.steps[-1].label == "a"


@pytest.mark.parametrize(
    ("clause", "keys"),
    [
        ("continue", {"on_failure": "continue"}),
        ("rerun", {"on_failure": "failover"}),
        ("RERUN SAME_WORKSTATION REPEATEVERY 0130", {"on_failure": "restart", "every": 5400}),
        ("rerun for 3 attempts after Fix", {"on_failure": "failover", "attempts": 3, "after": {"job": "Fix"}}),
        ("AFTER a/w/Fix", {"after": {"job": "Fix"}}),
        ("stop after /eu/db#/a/b/mend", {"after": {"workstation": "eu/db", "workflow": "a/b", "job": "mend"}}),
    ],
)
def test_the_recovery_clause(clause, keys):
    text = json.dumps({"workflow": "a/w", "jobs": {"Fix": {"run": "x", "recovery": clause}}, "steps": "Fix"})
    assert read(text)[0].definition.jobs["Fix"].recovery == language.Recovery(**keys)


def test_importing_loads_neither_django_nor_yaml():
    code = "import sys, orchestration.language, orchestration.causes; print({'django', 'yaml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
