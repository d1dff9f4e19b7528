import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestration.causes import common_to, pattern_of, signature_of

from .reading import cause_of

TRACE = ["Traceback (most recent call last):", '  File "a.py", line 1, in <module>', "    go()"]
FROM = ["", "The above exception was the direct cause of the following exception:", ""]
DURING = ["", "During handling of the above exception, another exception occurred:", ""]


def signature(text):
    return signature_of("edi/send", "send", "run", 7, text)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([], ""),
        (["", "  "], ""),
        (["sending order_0.xml", "the share is gone", ""], "the share is gone"),
        (["\x1b[1;31mdisk full\x1b[0m", "\x1b[0m"], "disk full"),
        (["10%\r20%\rdisk full\r"], "disk full"),
        (["starting", "  disk full"], "disk full"),
        (["These checks failed:", "  disk full"], "These checks failed: disk full"),
        (["disk full", "+ exit 1", "-----"], "disk full"),
        (["\tat a.B.c(B.java:1)"], "at a.B.c(B.java:1)"),
        (["x" * 5000], "x" * 1000),
        ([*TRACE, "KeyError: 'a'", "Connection refused"], "Connection refused"),
        ([*TRACE, "KeyError: 'a'", *DURING, *TRACE, "ValueError: no date"], "ValueError: no date"),
        ([*TRACE, "OSError: a", *FROM, *TRACE, "KeyError: b", *FROM, *TRACE, "app.Broken: c"], "OSError: a"),
        ([*TRACE, "db.Duplicate: a", "in row 7", *FROM, *TRACE, "RuntimeError: b"], "db.Duplicate: a"),
    ],
)
def test_the_cause_on_stderr(lines, cause):
    assert cause_of(lines) == cause


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("Connection refused by 127.0.0.1:4711 for order_17.xml", "Connection refused by * for order_*.xml"),
        ("ValueError: no date in segment DTM", "ValueError: no date in segment DTM"),
        ("2026-03-01T02:30:00.120Z HTTP 503 from https://erp.example.com/in?id=7", "* HTTP 503 from *"),
        ("ORA-01653: unable to extend table by 128", "ORA-01653: unable to extend table by *"),
        ("psycopg2.errors.DiskFull: I/O on utf-8 data", "psycopg2.errors.DiskFull: I/O on utf-8 data"),
    ],
)
def test_a_pattern_masks_what_varies(text, pattern):
    assert pattern_of(text) == pattern


@pytest.mark.parametrize(
    ("others", "common"),
    [
        ([], "erp.example.com:443 refused order_1.xml after 3 tries"),
        (
            ["erp.example.com:443 refused order_3.xml after 3 tries"],
            "erp.example.com:443 refused order_*.xml after 3 tries",
        ),
        (
            ["erp.example.com:443 refused order_1.xml after 3 tries", "b.test refused order_1.xml after 4 tries"],
            "* refused order_1.xml after * tries",
        ),
    ],
)
def test_what_a_groups_texts_share_stays_readable(others, common):
    assert common_to(["erp.example.com:443 refused order_1.xml after 3 tries", *others]) == common


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("{} Connection refused", "09:59:59", "10:00:00"),
        ("{} no answer", "Sat Jan  2 05:02:59 UTC 2027", "Mon Feb 15 11:00:00 CET 2027"),
        ("[{}] no answer", "02-Jan-2027 9:00 AM", "15-Feb-2027 3:10 PM"),
        ("refused by {}", "10.0.0.7:443", "erp.example.com:8443"),
        ("refused by {}", "[::1]:80", "[fe80::1c2b:3aff:fe4d:5e6f]:443"),
        ("Could not resolve host: {}", "alpha", "beta"),
        ("cannot read {}.", "order_17.xml", "invoice-b.csv"),
        ("cannot read {}", "/srv/in/a", "C:\\in\\b.txt"),
        ("request {} failed", "3f2b8c1e-aaaa-4bbb-8ccc-deadbeefcafe", "abcdefab-1234-4000-9000-000000000001"),
        ("request {} failed", "req_a8Xk2p", "req_9zQ"),
        ("order {} is unknown", "ORD-10001", "ORD-7"),
        ("Error: {} rejected", "1 row", "1,204 rows"),
        ("Error: {} rows rejected", "503", "404"),
        ("only {} free", "900 KB", "1.5 MB"),
        ("the balance is {}", "-5", "12.50"),
        ("no mailbox for {}", "a@example.com", "b@example.org"),
    ],
)
def test_what_does_not_tell_causes_apart(template, one, other):
    assert signature(template.format(one)) == signature(template.format(other))


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("HTTP {} from the gateway", "503", "401"),
        ("HTTP/1.1 {}", "503", "401"),
        ('{{"status": {}}}', "503", "401"),
        ("status_code={}", "503", "401"),
        ("ORA-{}", "01653", "01017"),
        ("SQLSTATE[{}]", "42P01", "23505"),
        ("ERROR {} (HY000)", "1205", "2006"),
        ("ended with exit code {}", "3", "137"),
        ("killed by signal {}", "9", "15"),
        ("failed with error {}", "0x80070005", "0x80070002"),
        ("psycopg2.errors.{}", "DiskFull", "DeadlockDetected"),
        ("relation {} does not exist", "sales.orders", "sales.refunds"),
    ],
)
def test_what_tells_causes_apart(template, one, other):
    assert signature(template.format(one)) != signature(template.format(other))


def test_workflow_job_phase_and_code_each_tell_causes_apart():
    keys = [("a", "b", "run", 1), ("x", "b", "run", 1), ("a", "x", "run", 1), ("a", "b", "launch", 1)]
    keys += [("a", "b", "run", 2), ("a", "b", "run", None), ("ab", "", "run", 1)]
    assert len({signature_of(*key, "disk full") for key in keys}) == len(keys)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text() | st.text("\x1b[]0;m \t\r.:/1aE'")))
def test_any_output_gives_a_clean_text_and_a_signature(lines):
    cause = cause_of(lines)
    assert not re.search("[\0\x1b\r]", cause)
    assert re.fullmatch("[0-9a-f]{16}", signature(cause))
