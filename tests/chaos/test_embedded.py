from tests.chaos import faults
from tests.chaos.lab import Embedded
from tests.chaos.storm import storm, verdict


def test_the_promises_hold_when_up_is_killed_and_its_disk_is_full(tmp_path):
    with Embedded(tmp_path) as lab:
        struck = storm(lab, faults.EMBEDDED, orders=300, number=3, seed=1)
        assert verdict(lab, seconds=120) == []
        figures = lab.evidence().figures()
    assert (len(struck), figures["orders"], figures["lost, and run again"] > 0) == (3, 300, True)
