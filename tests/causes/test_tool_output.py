"""The share of real failures in which the ranking names the right line. Run with `-s` to see the figures.

`tool_output.json` holds two failures of each tool: the script that caused it, both streams in their order, and the
text and signature that release 0.1.0 gave it. `expected` is model-labelled: a regular expression for the injected
fault, written before the output was seen.
"""

import re
from collections import defaultdict

import pytest

from orchestration.causes import signature_of

from .reading import TOOL_OUTPUT, best_line


def is_right(case, text):
    return bool(re.search(case["expected"], text, re.IGNORECASE))


@pytest.mark.parametrize("name", ["tuning", "first test", "second test"])
def test_nine_in_ten_get_the_right_line(name):
    cases = [case for case in TOOL_OUTPUT if case["set"] == name]
    missed = [case["tool"] for case in cases if not is_right(case, best_line(case["output"]))]
    by_last_line = sum(is_right(case, case["release_0_1_0"]["text"]) for case in cases)
    print(f"\n{name}: {len(cases) - len(missed)} of {len(cases)}, and {by_last_line} by the last line")
    assert len(missed) <= len(cases) / 10, missed


def test_a_tools_two_causes_are_two_groups():
    signatures = defaultdict(set)
    for case in TOOL_OUTPUT:
        signatures[case["tool"]].add(signature_of("w", "job", "run", 1, best_line(case["output"])))
    assert [tool for tool, found in signatures.items() if len(found) != 2] == []
