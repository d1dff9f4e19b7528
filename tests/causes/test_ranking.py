"""Which line of both streams is taken for the cause."""

import pytest

from orchestration import language
from orchestration.causes import OutputTail, position_of_match
from orchestration.causes.lines import TAIL_SIZE
from orchestration.causes.ranking import fingerprint, rank, stack_for, usual_fingerprints

from .reading import best_line, lines_of

ORACLE = "ERROR:\nORA-28000: the account is locked\n\nSP2-0751: Unable to connect to Oracle.  Exiting SQL*Plus\n"
GO = "panic: the table is empty\n\ngoroutine 1 [running]:\n" + "main.load()\n\t/src/main.go:9 +0x25\n" * 60


@pytest.mark.parametrize(
    ("stdout", "stderr", "cause"),
    [
        (ORACLE, "", "ERROR: ORA-28000: the account is locked"),
        ("Database Error in model a\n  out of paper\nDone. ERROR=1\n", "", "Database Error in model a out of paper"),
        ("", GO, "panic: the table is empty"),
        ("", "load: error: it is late\ncommand terminated with exit code 1\n", "load: error: it is late"),
        ("", "\rcopied 7 of 900" * 50_000 + "\rerror: the link is down\n", "error: the link is down"),
        ("", "error: the link is down\r\x1b[K\n", "error: the link is down"),
        ("", "the share is gone\nCleaning up\nJob failed, see the log above\n", "the share is gone"),
        ("", "fatal: bad date\nrm: cannot remove 'a': No such file or directory\n", "fatal: bad date"),
        ("", "Connection refused, retrying\nERROR: the ledger is open\n", "ERROR: the ledger is open"),
        ("", "ls: a: No such file or directory\nERROR: the ledger is open\n", "ERROR: the ledger is open"),
        ("", "error: skipped a row\n" + "sent a row\n" * 40 + "the share is gone\n", "the share is gone"),
        ("", "Traceback (most recent call last):\n  go()\nOops: a\n12:00 INFO Stopped, error or not\n", "Oops: a"),
        ("row\n" * 100_000, "cp: no space left on device\n", "cp: no space left on device"),
        ("wrote error.log and invalid_rows\n0 errors\nmissing: 3\n", "the share is gone\n", "the share is gone"),
        ("Alice\nBob\n", "", ""),
        ("", "Die Platte ist voll\nディスクがいっぱいです\n", "ディスクがいっぱいです"),
    ],
    ids=lambda text: text[:20],
)
def test_the_cause_does_not_depend_on_which_stream_came_first(stdout, stderr, cause):
    output = [("stdout", stdout), ("stderr", stderr)]
    assert (best_line(output), best_line(output[::-1])) == (cause, cause)


def test_a_line_that_arrives_in_pieces_is_whole():
    assert best_line([("stderr", "error: the li"), ("stdout", "row\n"), ("stderr", "nk is down")]) == (
        "error: the link is down"
    )


def test_only_the_end_of_the_output_is_kept():
    tail = OutputTail()
    for number in range(10_000):
        tail.add(f"{number:999}\n", on_stderr=False)
    assert [int(line.text) for line in tail.lines()] == list(range(10_000 - TAIL_SIZE // 1000, 10_000))


@pytest.mark.parametrize("unit", [" ", "a", "A", "a-", "a.", "1 ", "\x1b[", "\r", "Error in ", "error:\n", "^ ", "\t("])
def test_long_repetitive_output_is_ranked(unit):
    """An expression that backtracks would take far longer than a test may."""
    output = [("stderr", "".join(f"{unit * 1000}{number}\n" for number in range(300)) + "fatal: it broke\n")]
    assert best_line(output).endswith("fatal: it broke")


def test_usual_lines_are_those_that_every_success_printed():
    noise, once = "ERROR no logging configuration at 09:00", "error: connection refused"
    runs = [f"{noise}\n{once}\nerror: 0 bad rows\n", f"{noise.replace('09', '10')}\nerror: 0 bad rows\n"]
    usual = usual_fingerprints([lines_of([("stderr", run)]) for run in runs])
    assert [fingerprint(text) in usual for text in (noise, once, "error: 3 bad rows")] == [True, False, False]


def test_the_stack_shows_the_cause_wherever_it_was():
    def stack(*output):
        lines = lines_of(output)
        return stack_for(lines, rank(lines)[0])

    assert stack(("stdout", "row\n"), ("stderr", "sending\nfatal: a\n")) == ["sending", "fatal: a"]
    assert stack(("stderr", "sending\n"), ("stdout", ORACLE)) == ["sending", *ORACLE.splitlines()]
    assert stack(("stderr", GO)) == GO.splitlines()[:50]


def test_a_pattern_finds_the_last_matching_line():
    lines = lines_of([("stdout", "RC=4 early\n\x1b[1mRC=8\x1b[0m late\nend\n"), ("stderr", "fatal: other\n")])
    assert (position_of_match(r"^RC=\d ", lines), position_of_match("absent", lines)) == (1, None)


@pytest.mark.parametrize("pattern", [r"^(a+)+$", r"(a|aa)*c", r"((a?){99}){99}c"])
def test_a_pattern_cannot_hang(pattern):
    assert position_of_match(pattern, lines_of([("stderr", ("a" * 998 + "b\n") * 200)])) is None


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", "this regular expression cannot be used: unclosed group"),
        ("a(?=b)", "look-around, including look-ahead and look-behind, is not supported"),
        (r"(a)\1", "backreferences are not supported"),
        (r"((\w{999}){999}){999}", "exceeds size limit"),
        ("a" * 501, "at most 500 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_pattern_is_refused_with_the_reason(pattern, message):
    with pytest.raises(language.Faults) as refusal:
        language.read(f"workflow: w\nsteps: [a]\njobs:\n  a:\n    run: x\n    cause: '{pattern}'")
    (fault,) = refusal.value.faults
    assert (fault.line, message in fault.message) == (6, True), fault.message
