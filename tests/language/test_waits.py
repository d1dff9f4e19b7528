"""Reading `wait` and `post`."""

import jsonschema
import pytest
import yaml

from orchestration import language

EVERYTHING = """
workflow: w
variables: {path: ""}
jobs: {a: x, b: x}
steps:
  - wait: [{workflow: cards}, {workflow: loans, job: book, date: previous, if_not_planned: pass}]
  - wait: {file: "/in/visa_${order_date:%Y%m%d}.csv", workstation: sftp, stable: 1m, set: path}
    deadline: "04:00"
    timeout: "05:00 +1"
  - stream:
      a: {wait: [{time: "23:30"}, {time: 10m}, {command: ./ready.sh, workstation: db, every: 5s}], timeout: 1h}
      b: {follows: a, wait: {event: rates-fixed}}
  - post: books-closed
"""


def test_every_key_is_stored_restored_and_known_to_the_schema():
    (document,) = language.read(EVERYTHING)
    assert language.restore(document.data) == document.definition
    assert document.data["steps"][1]["timeout"] == "05:00 +1"
    jsonschema.validate(yaml.safe_load(EVERYTHING), language.json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(EVERYTHING.replace("stable", "stabel")), language.json_schema())


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("{wait: 10m}", "as in {time: 10m}"),
        ("{wait: []}", "must not be empty"),
        ("{wait: {fil: /x}}", "did you mean 'file'"),
        ("{wait: {event: e, file: /x}}", "cannot be both file and event"),
        ("{wait: {event: e, timeout: 1h}}", "timeout belongs beside `wait`"),
        ("{wait: {event: paid-$x}}", "takes no variables"),
        ("{wait: {file: in/x}}", "must begin with /"),
        ("{wait: {file: /in/}}", "end the path with /*"),
        ("{wait: {file: /in/$nope}}", "unknown variable 'nope'"),
        ("{wait: {file: /x, set: nope}}", "unknown variable 'nope'"),
        ("{wait: {time: '25:00'}}", "is not a clock time"),
        ("{wait: {time: '0700'}}", "is ambiguous"),
        ("{wait: {workflow: x, date: yesterday}}", "expected same, previous, before or latest"),
        ("{stream: {a: {timeout: 1h}}}", "limits a `wait`, and there is none"),
    ],
)
def test_faults(step, fault):
    with pytest.raises(language.Faults) as raised:
        language.read(f"workflow: w\njobs: {{a: x}}\nsteps:\n  - {step}\n")
    assert str(raised.value).startswith("line 4: ")
    assert fault in str(raised.value)


@pytest.mark.parametrize(
    ("steps", "fault"),
    [("[b]", "no step runs the job 'a'"), ("[{for_each: i, in: v, steps: a}]", "runs for each line")],
)
def test_a_job_that_has_no_one_success_cannot_be_awaited(steps, fault):
    up = f"workflow: up\nvariables: {{v: ''}}\njobs: {{a: x, b: x}}\nsteps: {steps}\n"
    ((_, found),) = language.faults_among(
        language.read(f"{up}---\nworkflow: w\nsteps: {{wait: {{workflow: up, job: a}}}}")
    )
    assert fault in found.message
