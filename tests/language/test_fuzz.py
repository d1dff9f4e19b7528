"""Any input gives either faults, or documents that read back the same after being stored."""

import copy
import json
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestration.language import ExpressionError, Faults, evaluate, read, restore
from tests.language.test_reading import EVERYTHING

fuzz = settings(max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
DATA = [document.data for document in read(EVERYTHING)]
WORDS = st.sampled_from(sorted({*EVERYTHING.replace(":", " ").split(), "", "0", "-1", "kind", "name", "?"}))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)
SIGNS = st.sampled_from([*"[]{}:,-?&*!|>'\"%@#\n\t \\\x85", "---\n", "...\n", "<<: ", "&a ", "*a ", "\\u", "null"])


def check_faults_or_round_trip(text):
    try:
        documents = read(text)
    except Faults as error:
        faults = error.faults
    else:
        for document in documents:
            assert restore(json.loads(json.dumps(document.data, allow_nan=False))) == document.definition
            assert read(document.source)[0].data == read(json.dumps(document.data))[0].data == document.data
        return
    assert faults
    assert all(fault.message.encode() and "\0" not in fault.message for fault in faults)


def all_positions(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from all_positions(value[key])


def sentences(words):
    return st.lists(st.sampled_from(words.split()) | st.text(max_size=2), max_size=8).map(" ".join)


@fuzz
@given(st.binary() | st.text() | st.lists(SIGNS | WORDS).map("".join))
def test_any_file(text):
    check_faults_or_round_trip(text)


@fuzz
@given(st.integers(0, len(EVERYTHING)), st.integers(0, 9), SIGNS | WORDS)
def test_a_typo_anywhere(start, length, typed):
    check_faults_or_round_trip(EVERYTHING[:start] + typed + EVERYTHING[start + length :])


@fuzz
@given(st.integers(0, 10_000), VALUES)
def test_any_value_in_any_place(number, value):
    documents = copy.deepcopy(DATA)
    everywhere = list(all_positions(documents))
    holder, key = everywhere[number % len(everywhere)]
    holder[key] = value
    check_faults_or_round_trip("\n---\n".join(map(json.dumps, documents)))


@fuzz
@given(sentences("stop continue rerun same_workstation repeatevery 0005 for 3 attempts after a w/a x#y/z # /"))
def test_any_clause(clause):
    check_faults_or_round_trip(
        json.dumps({"workflow": "w", "jobs": {"a": {"run": "x", "recovery": clause}}, "steps": "a"})
    )


@fuzz
@given(sentences("a $n int ( ) [ ] , - == < in not and or 1 '1' true"))
def test_any_condition(condition):
    with suppress(ExpressionError):
        assert evaluate(condition, {"a": "1", "n": 1}) in (True, False)
