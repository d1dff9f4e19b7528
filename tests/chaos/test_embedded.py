from tests.chaos import faults
from tests.chaos.driver import run_with_faults, verdict
from tests.chaos.installation import Embedded


def test_the_promises_hold_when_up_is_killed_and_its_disk_is_full(tmp_path):
    with Embedded(tmp_path) as installation:
        injected = run_with_faults(installation, faults.EMBEDDED, orders=200, number=3, seed=1)
        assert verdict(installation, seconds=120) == []
        figures = installation.evidence().figures()
    assert (len(injected), figures["orders submitted"], figures["lost, and run again"] > 0) == (3, 200, True)
