from tests.chaos import faults
from tests.chaos.driver import run_with_faults, verdict
from tests.chaos.installation import Production


def test_the_promises_hold_through_every_kind_of_fault(tmp_path, postgres, redis):
    with Production(tmp_path) as installation:
        injected = run_with_faults(installation, faults.PRODUCTION, orders=300, number=11, seed=1, longest_pause=1)
        assert verdict(installation, seconds=120) == []
        figures = installation.evidence().figures()
    assert (len(injected), figures["orders submitted"], figures["lost, and run again"] > 0) == (11, 300, True)
