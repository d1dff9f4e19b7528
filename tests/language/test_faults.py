"""Each fault is reported on its line, in plain words."""

import json

import pytest

from orchestration.language import Faults, read

HEAD = "workflow: w\nvariables: {region: emea}\n"


def faults(text):
    with pytest.raises(Faults) as raised:
        read(text)
    return [(fault.line, fault.message) for fault in raised.value.faults]


def assert_only_fault(text, words):
    """The line at fault is the one marked with `#!`."""
    expected = next(number for number, line in enumerate(text.split("\n"), 1) if line.endswith("#!"))
    [(line, message)] = faults(text)
    assert words in message
    assert line == expected


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("timeuot: 5s", "unknown key 'timeuot'; did you mean 'timeout'?"),
        ("timeout: soon", "a.timeout: 'soon' is not a duration"),
        ("timeout: 0", "longer than 0s"),
        ("grace: 9999d", "at most 3650d"),
        ("run: again", "'run' is given twice; it is also on line 5"),
        ("RUN: again", "given twice, in different letter case"),
        ("notify: maybe", "expected true or false"),
        ("directory: [a, b]", "expected text but found a list"),
        ("directory: !env HOME", "YAML tag"),
        ("workstation: 'a#b'", "may not contain '#'"),
        ("return_codes: 3", "expected keys with values"),
        ("return_codes: {warning: 256}", "from 0 to 255"),
        ("return_codes: {warning: 6..4}", "from 0 to 255"),
        ("return_codes: {warning: 0..4}", "0 cannot be both"),
        ("return_codes: {success: []}", "must not be empty"),
        ("env: {A: $regoin}", "did you mean 'region'?"),
        ("env: {A: $PATH}", "write $$ for a dollar"),
        ("env: {A: '${region:-x}'}", "${ must be followed"),
        ("env: {A-B: x}", "letters, digits and _"),
        ("env: {ORCHMON_RUN: x}", "is reserved"),
        ("env: {A: {form: date}}", "did you mean 'from'?"),
        ("env: {A: {from: date, secret: B}}", "true or false"),
        ("recovery: rerum", "did you mean 'rerun'?"),
        ("recovery: rerun repeatevery 5", "four digits"),
        ("recovery: rerun repeatevery 0075", "four digits"),
        ("recovery: rerun for 3", "for 3 attempts"),
        ("recovery: rerun for 10001 attempts", "from 1 to 10,000"),
        ("recovery: rerun for 1 attempt for 2 attempts", "for is given twice"),
        ("recovery: stop for 3 attempts", "goes with rerun"),
        ("recovery: same_workstation", "must follow rerun"),
        ("recovery: stop after", "the recovery job's name"),
        ("recovery: stop after nobody", "unknown job 'nobody'"),
        ("recovery: stop after w/nobody", "unknown job 'nobody'"),
        ("recovery: {on_failure: retsart}", "did you mean 'restart'?"),
        ("mail: {on: eror}", "did you mean 'error'?"),
        ("mail: {to: ops.example.com}", "'ops.example.com' is not a mail address"),
    ],
)
def test_in_a_job(key, words):
    assert_only_fault(f"{HEAD}jobs:\n  a:\n    run: x\n    {key} #!\nsteps: a", words)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("- a\n- laod #!", "unknown job 'laod'; did you mean 'load'?"),
        ("- LOAD #!", "did you mean 'load'?"),
        ("- a\n- #!", "a step is a job's name"),
        ("- rety: a #!", "did you mean 'retry'?"),
        ("- try: a\n- catch: load #!", "belongs in the same step as try"),
        ("- job: a #!\n  fail: x", "cannot be both job and fail"),
        ("- retry: a #!", "'tries' is missing"),
        ("- retry: a\n  tries: 0 #!", "it may also be `unlimited`"),
        ("- retry: [] #!\n  tries: 2", "must not be empty"),
        ("- retry: a\n  tries: 2\n  delays:\n  - 1s\n  - later #!", "not a duration"),
        ("- Try:\n    Retry:\n    - a\n    - b #!\n    tries: 2", "unknown job 'b'"),
        ("- {job: a, label: x}\n- {job: a, label: x} #!", "'x' is used twice"),
        ("- {job: a, label: load} #!\n- load", "'load' is taken"),
        ("- {job: a, label: 'x#2'} #!", "may not contain '#'"),
        ("- if: region = 'x' #!\n  then: a", "did you mean ==?"),
        ("- if: region == emea #!\n  then: a", "put text in quotes"),
        ("- if: region == 'x'\n  then: a\n  otherwise: a #!", "unknown key 'otherwise'"),
        ("- finish: sucessful #!", "did you mean 'successful'?"),
        ("- fail: #!", "'fail' is missing or has no value"),
        ("- fork: {} #!", "must not be empty"),
        ("- fork:\n    left: a\n    a/b: a #!", "may not contain '/'"),
        ("- fork:\n    left: a\n    right: #!", "must not be empty"),
        ("- fork:\n  - left: a\n  - left: a #!", "'left' is given twice"),
        ("- for_each: x\n  in: regions #!\n  steps: a", "did you mean 'region'?"),
        ("- for_each: x\n  in: x #!\n  steps: a", "unknown variable 'x'"),
        ("- {for_each: x, in: region, steps: a}\n- {if: x == '', then: a} #!", "unknown variable 'x'"),
        ("- stream: {} #!", "must not be empty"),
        ("- stream:\n    a:\n    b: #!", "unknown job 'b'"),
        ("- stream:\n    a:\n      follows: load #!", "'load' is not in this stream"),
        ("- stream:\n    a:\n    load:\n      folows: a #!", "did you mean 'follows'?"),
        ("- stream:\n    a:\n    load:\n      follows:\n      - a\n      - a #!", "followed twice"),
        ("- stream:\n    a:\n    load:\n      follows:\n      - job: a\n        if: lost #!", "expected succ, abend"),
        ("- stream:\n    a: {follows: load} #!\n    load: {follows: a}", "cycle: a follows load follows a"),
    ],
)
def test_in_the_steps(steps, words):
    assert_only_fault(f"{HEAD}jobs: {{a: x, load: x}}\nsteps:\n{steps}", words)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("variables: {try_count: 1} #!", "is built in"),
        ("variables: {1st: x} #!", "not begin with a digit"),
        ("variables: {a: {required: true, default: x}} #!", "cannot have a default"),
        ("serial: partner #!", "unknown variable 'partner'"),
        ("max_parallel: 0 #!", "a whole number from 1"),
        ("schedule: {cron: '* * * * *'} #!", "'timezone' is missing"),
        ("schedule:\n  cron: '61 * * * *' #!\n  timezone: UTC", "bad minute"),
        ("schedule:\n  cron: '0 0 30 2 *' #!\n  timezone: UTC", "bad day-of-month"),
        ("schedule:\n  cron: '@daily'\n  timezone: Europe/Berlim #!", "did you mean 'Europe/Berlin'?"),
        ("schedule:\n  cron: '@daily'\n  timezone: UTC\n  variables: {a: x} #!", "unknown variable 'a'"),
        ("variables: {a: {required: true}}\nschedule: {cron: '@daily', timezone: UTC} #!", "required variable 'a'"),
        ("description: a: b #!", "put the text in quotes"),
        ("schedule:\n\tcron: x #!", "indent with spaces"),
        ("schedule:\n  cron: */5 * * * * #!", "put the text in quotes"),
        ("description: &a [*a] #!", "no anchor is complete"),
        ("<<: text #!", "<< takes a mapping"),
        ("[a]: b #!", "a key must be text"),
        ('description: "a\\0" #!', "NUL"),
        ("description: a\0 #!", "NUL"),
        ('description: "\\ud83d" #!', "surrogate"),
        ("description: \ud83d #!", "UTF-8"),
        ("description: é\x07 #!", "control character"),
        ("---\n\nworkflow: w #!\nsteps: {fail: x}", "defined twice; it is also on line 1"),
    ],
)
def test_in_a_workflow(keys, words):
    assert_only_fault(f"workflow: w\nsteps: {{fail: x}}\n{keys}", words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("workfow: w #!", "did you mean 'workflow'?"),
        ("- workflow: w #!", "a document begins with workflow"),
        ("workflow: a//b #!\nsteps: {fail: x}", "between two names"),
        (f"workflow: {'w' * 201} #!\nsteps: {{fail: x}}", "longer than 200"),
        ("restart_rule: r #!", "'match' is missing"),
        ("restart_rule: r\nmatch: {} #!", "needs at least one of"),
        ("restart_rule: r\nmatch: {phase: running} #!", "expected launch, run"),
        ("restart_rule: r\nmatch: {signature: abc} #!", "16 hex digits"),
        ("restart_rule: r\nmatch: {job: a}\nrate: nan #!", "restarts a second"),
        ("notifications: mine #!", "expected general"),
        ("notifications: general\nchannels:\n- on: error #!", "exactly one of"),
        ("notifications: general\nchannels:\n- command: x\n  workfow: a #!", "did you mean 'workflow'?"),
        ("notifications: general\nchannels:\n- queue: alerts #!", "stomp://"),
        ("notifications: general\nchannels:\n- url: hooks.example.com #!", "{secret: NAME}"),
    ],
)
def test_in_other_documents(text, words):
    assert_only_fault(text, words)


def test_all_faults_of_all_documents_come_together():
    text = "workflow: w\njobs:\n  a: {run: x, grace: y}\n  a: x\nsteps: [a, b]\n---\na: [\n---\nrestart_rule: r\n"
    assert [line for line, _ in faults(text)] == [3, 4, 5, 7, 9]


@pytest.mark.parametrize("text", ["", "\n# nothing\n---\n", b"\xef\xbb\xbf"])
def test_an_empty_file(text):
    assert "is empty" in faults(text)[0][1]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_other_encodings_are_named(encoding):
    assert "UTF-8" in faults("workflow: é".encode(encoding))[0][1]


def nested_forks(levels):
    steps = ["a"]
    for _ in range(levels - 1):
        steps = [{"fork": {"b": steps}}]
    return json.dumps({"workflow": "w", "jobs": {"a": "x"}, "steps": steps})


def workflow_with_steps(size, job="a"):
    return json.dumps({"workflow": "w", "jobs": {"a": "x"}, "steps": [job] * size})


def alias_bomb(seed):
    return f"a0: &a0 {seed}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


PAST_A_LIMIT = {
    "larger than 5 MB;": lambda: "#" * (5 * 2**20 + 1),
    "at most 5,000 steps": lambda: workflow_with_steps(5001),
    "fork.b|50 levels": lambda: nested_forks(51),
    "brackets|50 levels": lambda: "[" * 1_000_000,
    "aliases|50 levels": lambda: "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(300)),
    "250,000 values": lambda: alias_bomb("x"),
    "5 MB, aliases written out": lambda: alias_bomb("x" * 10_000),
    "only the first 200 faults": lambda: workflow_with_steps(5000, "b"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_past_a_limit(case):
    assert case.rpartition("|")[2] in faults(PAST_A_LIMIT[case]())[-1][1]


@pytest.mark.parametrize("text", [nested_forks(50), workflow_with_steps(5000)], ids=["levels", "steps"])
def test_at_a_limit(text):
    [document] = read(text)
    assert read(json.dumps(document.data))[0].data == document.data
