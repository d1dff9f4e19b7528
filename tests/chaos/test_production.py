from tests.chaos import faults
from tests.chaos.lab import Production
from tests.chaos.storm import storm, verdict


def test_the_promises_hold_through_every_kind_of_fault(tmp_path, postgres, redis):
    with Production(tmp_path) as lab:
        struck = storm(lab, faults.PRODUCTION, orders=400, number=11, seed=1, longest_pause=1)
        assert verdict(lab, seconds=120) == []
        figures = lab.evidence().figures()
    assert (len(struck), figures["orders"], figures["lost, and run again"] > 0) == (11, 400, True)
