"""Data that holds a secret comes back intact, and is masked where it is shown."""

import glob
from fnmatch import fnmatch

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestration.hidden_text import MASK, hidden_parts, hide_all, masked, revealed
from orchestration.worker.jobs.masking import mask_for

mask = mask_for(("ledger", "gerüst"), ())


def test_a_hidden_value_cannot_be_read_or_found():
    stored = mask.hide("/data/ledger.csv")
    assert ("ledger" in stored, masked(stored), hidden_parts(stored)) == (False, f"/data/{MASK}.csv", ["ledger"])


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["ledger", "üst", "bGVk\nZ2Vy", "\n", "\r\n", " ", "*", "\ufdef", "\ufdd4\ufdd1"])))
def test_any_value_comes_back_intact_and_so_does_each_of_its_lines(pieces):
    value = "".join(pieces)
    stored = mask.hide(value)
    assert [revealed(line) for line in stored.split("\n")] == value.split("\n")
    assert "ledger" not in stored + masked(stored)


def test_a_users_text_that_looks_like_a_hidden_part_is_not_changed():
    for pairs in range(1, 8):
        text = "a\ufdef" + "\ufdd4\ufdd1" * pairs + "b"
        assert (revealed(text), hidden_parts(text)) == (text, [])


def test_a_secret_in_a_file_pattern_stands_for_itself():
    pattern = revealed(f"/in/{hide_all('p[a]ss*')}-*.csv", glob.escape)
    assert (fnmatch("/in/p[a]ss*-1.csv", pattern), fnmatch("/in/pass-1.csv", pattern)) == (True, False)
