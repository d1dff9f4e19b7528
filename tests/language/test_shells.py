"""The keys `shell` and `directory`."""

import pytest

from orchestration.language import Faults, read


def job_with(key):
    (document,) = read(f"workflow: w\nvariables: {{area: north}}\nsteps: [a]\njobs:\n  a:\n    run: x\n    {key}\n")
    return document.definition.jobs["a"]


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("shell: ''", "must not be empty"),
        ("shell: -e", "must begin with a program"),
        ("shell: '#!/bin/sh'", "must begin with a program"),
        ("shell: sh -c", "without -c"),
        ("shell: bash {0}", "without -c or {0}"),
        ('shell: sh "', "a quote is not closed"),
        ("directory: /$aera", "did you mean 'area'?"),
        ("directory: $HOME/data", "~ is the home"),
    ],
)
def test_what_cannot_work_is_refused(key, words):
    with pytest.raises(Faults) as raised:
        job_with(key)
    assert words in raised.value.faults[0].message


def test_spaces_in_a_shell_make_no_difference_unless_they_are_quoted():
    assert job_with("shell: bash  -e   -o pipefail").shell == "bash -e -o pipefail"
    assert job_with("shell: '\"/my tools/python\" -u'").shell == "'/my tools/python' -u"
