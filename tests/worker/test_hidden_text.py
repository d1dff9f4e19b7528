"""Data that holds a secret comes back intact, and is masked where it is shown."""

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestration.hidden_text import MASK, hidden_parts, masked, revealed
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
