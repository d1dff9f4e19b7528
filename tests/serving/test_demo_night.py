"""The demo's night is the same at whatever moment it begins."""

from datetime import datetime, timedelta
from pathlib import Path

import pytest

from console.serve.demo_night import moved
from orchestration import language

FILES = sorted((Path(__file__).parents[2] / "examples" / "demo").glob("*.yaml"))
SECONDS_LATER = {"finance/nightly-close": 0, "finance/statements": 3, "risk/report": 60, "payroll/transfer": 120}


@pytest.mark.parametrize(
    "moment",
    ["2027-03-01T00:00:00Z", "2027-03-06T23:58:59Z", "2027-12-25T12:34:56Z", "2027-12-31T23:59:58Z"],
    ids=["at midnight", "late on a Saturday", "on a holiday", "as the year ends"],
)
def test_all_of_it_lies_in_one_open_business_day(moment):
    begins, inbox = datetime.fromisoformat(moment), Path("/home/a: b/{inbox}")
    documents = [each for path in FILES for each in language.read(moved(path.read_text(), begins, inbox))]
    named = {each.definition.name: each.definition for each in documents}
    calendar, day = named["demo-bank"], begins.date()
    assert calendar.business_day(begins) == day
    for name, seconds in SECONDS_LATER.items():
        (start,) = language.starts_between(named[name], {"demo-bank": calendar}, day, day)
        assert start.at == begins + timedelta(seconds=seconds)
    deadline = calendar.moment_of(named["payroll/transfer"].deadline, day)
    assert deadline == begins.replace(second=0) + timedelta(minutes=8)
    assert named["visa/settlement"].variables["inbox"].default == str(inbox)
