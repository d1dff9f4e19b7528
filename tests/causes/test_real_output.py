"""What real programs wrote to stderr, each failing twice for one cause with other ports, files and counts."""

import json
from pathlib import Path

import pytest

from orchestration.causes import signature_of

from .reading import cause_of

RECORDED = json.loads(Path(__file__).with_name("recorded_stderr.json").read_text())
SAME_CAUSE = {"python chained no file": "python no file", "rsync over ssh": "ssh refused"}


def causes(case):
    return [cause_of(stderr.split("\n")) for stderr in RECORDED[case]]


def signatures(case):
    return {signature_of("edi/send", "send", "run", 1, cause) for cause in causes(case)}


@pytest.mark.parametrize("case", RECORDED)
def test_one_cause_is_one_group(case):
    assert len(signatures(case) | signatures(SAME_CAUSE.get(case, case))) == 1


def test_two_causes_stay_two():
    cases = RECORDED.keys() - SAME_CAUSE.keys()
    assert len(set().union(*map(signatures, cases))) == len(cases)


@pytest.mark.parametrize(
    ("case", "start"),
    [
        ("python refused", "urllib.error.URLError: <urlopen error [Errno 111] Connection refused>"),
        ("python chained", "ConnectionRefusedError: [Errno 111]"),
        ("python long message", "ValueError: 17 rows are invalid"),
        ("java refused", "java.net.ConnectException: Connection refused"),
        ("java no file", "java.nio.file.NoSuchFileException: in/order_17.xml"),
        ("java null", 'Exception in thread "main" java.lang.NullPointerException'),
        ("node refused", "Error: connect ECONNREFUSED"),
        ("curl 503", "curl: (22) The requested URL returned error: 503"),
        ("curl bad option", "curl: option --retyr: is unknown"),
        ("psql refused", "psql: error: connection to server"),
        ("psql duplicate", "ERROR:  duplicate key value"),
        ("psql no table", 'ERROR:  relation "sales" does not exist'),
        ("rsync no file", "rsync: [sender] link_stat"),
        ("rsync over ssh", "ssh: connect to host"),
        ("tar no file", "tar: order_17.xml: Cannot stat"),
    ],
)
def test_the_text_is_the_line_that_names_the_cause(case, start):
    assert causes(case)[0].startswith(start)
