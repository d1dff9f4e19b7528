"""Definitions that were copied from a web page, a chat or an editor with its own habits."""

import pytest

from orchestration.language import Faults, read

PLAIN = "workflow: w\njobs:\n  a: echo hi\nsteps: [a]\n"


def faults_in(text):
    with pytest.raises(Faults) as refused:
        read(text)
    return [str(fault) for fault in refused.value.faults]


@pytest.mark.parametrize(
    ("text", "lines", "named"),
    [
        (PLAIN.replace("  a", "\u00a0\u00a0a"), [3], "a no-break space (U+00A0)"),
        (PLAIN.replace("steps: ", "steps:\u00a0"), [4], "a no-break space (U+00A0)"),
        (PLAIN.replace("jobs", "\u200bjobs"), [2], "a zero width space (U+200B)"),
        (f"```yaml\n{PLAIN}```\n", [1, 6], "a Markdown fence"),
        (f"// Says hello\n{PLAIN}", [1], "in YAML, use #"),
    ],
)
def test_a_leftover_is_named_on_its_line_and_nothing_else_is_blamed(text, lines, named):
    assert [(fault.partition(":")[0], named in fault) for fault in faults_in(text)] == [
        (f"line {line}", True) for line in lines
    ]


def test_text_that_only_looks_like_a_leftover_is_kept_and_not_blamed():
    text = PLAIN + "description: |\n  10\u00a0km // or so\n  ```\n"
    assert read(text)[0].definition.description == "10\u00a0km // or so\n```\n"
    assert faults_in(text + "deadlin: 5m") == ["line 8: unknown key 'deadlin'; did you mean 'deadline'?"]


def test_json_may_have_comments():
    text = """// Fetches the list
    {"workflow": "w", /* two
    lines */ "variables": {"shops": [ // "north" only
      "oslo",]},
    "jobs": {"a": "curl http://x/* // y"}, "steps": ["%s"]}"""
    definition = read(text % "a")[0].definition
    assert (definition.variables["shops"].default, definition.jobs["a"].run) == ("oslo", "curl http://x/* // y")
    assert faults_in(text % "b")[0].startswith("line 5: ")
