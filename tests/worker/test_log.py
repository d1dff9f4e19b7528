"""A job's output, from its pipes to what a reader gets."""

import threading
from itertools import count, pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestration.operations.logs import Report, save_reports
from orchestration.principal import SYSTEM
from orchestration.queries.logs import RunLog, Stream
from orchestration.worker.jobs import log as log_module
from orchestration.worker.jobs import spool
from orchestration.worker.jobs.log import Log
from orchestration.worker.jobs.masking import MASK, mask_for
from tests.support.waiting import until

pytestmark = pytest.mark.django_db
quick = settings(
    max_examples=80, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
OUT, ERR, NOTE = Stream
runs = count(1)


class Stored:
    """A log, stored as the log writer would."""

    def __init__(self, *secrets):
        self.run, self.log = next(runs), Log(mask_for(secrets, ()))

    def write(self, stream, data, then_store=False):
        self.log.write(stream, data)
        if then_store:
            self.log.catch_up()
            self.store()

    def store(self):
        while (pending := self.log.spool.peek())[0]:
            save_reports([Report(self.run, *pending)])
            self.log.spool.mark_stored(pending[0])

    def close(self):
        self.log.close()
        self.store()
        return self.text

    @property
    def text(self):
        return "".join(RunLog(SYSTEM, self.run).text())

    @property
    def lines(self):
        return [(line.number, line.text, line.stream) for line in RunLog(SYSTEM, self.run).lines_from()]


@st.composite
def in_pieces(draw, data):
    """Cuts the data at any bytes. Each piece comes with whether the log writer stores the log after it."""
    cuts = sorted(draw(st.sets(st.integers(0, len(data)), max_size=20)) | {0, len(data)})
    return [(data[start:end], draw(st.booleans())) for start, end in pairwise(cuts)]


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(log_module, "CHUNK", 16)
    monkeypatch.setattr(spool, "HEAD", 300)
    monkeypatch.setattr(spool, "TAIL", 60)


def test_the_streams_are_merged_line_by_line():
    stored = Stored()
    for stream, data in ((OUT, b"one "), (ERR, b"oops\n"), (OUT, b"line\nand"), (ERR, b"\xff\0")):
        stored.write(stream, data)
    stored.log.note("Timed out")
    assert stored.close() == "oops\none line\nand\n\ufffd\ufffd\n[Timed out]\n"
    assert [stream for _, _, stream in stored.lines] == [ERR, OUT, OUT, ERR, NOTE]
    assert stored.log.stderr == ["oops", "\ufffd\ufffd"]


def test_an_unfinished_line_can_be_read_at_once_unless_it_may_be_a_secret():
    stored = Stored("hunter2")
    stored.write(OUT, b"password: hunt", then_store=True)
    assert stored.text == "password: "
    stored.write(OUT, b"ing", then_store=True)
    assert stored.lines == [(1, "password: hunting", OUT)]


@quick
@given(st.data(), st.lists(st.sampled_from([b"a", b"\n", b"\r\n", "é€😀".encode(), b"\xe2\x82", b"\0"]), max_size=30))
def test_the_text_does_not_depend_on_how_it_was_cut(small, data, words):
    whole, stored = b"".join(words)[:90], Stored()
    for piece in data.draw(in_pieces(whole)):
        stored.write(OUT, *piece)
    expected = whole.decode(errors="replace").replace("\0", "\ufffd")
    assert stored.close() == expected
    lines = expected.removesuffix("\n").split("\n") if expected else []
    assert stored.lines == [(number, line, OUT) for number, line in enumerate(lines, 1)]
    assert [line.text for line in RunLog(SYSTEM, stored.run).lines_before(3)] == lines[-3:]


@quick
@given(st.data(), st.lists(st.sampled_from(["pä§§word", "pä§§", "abab", "ab", "a", "x", "\n"]), max_size=12))
def test_a_secret_is_masked_wherever_it_is_cut(small, data, words):
    secrets, whole = ("pä§§word", "pä§§wordab", "abab"), "".join(words)
    stored = Stored(*secrets)
    for piece in data.draw(in_pieces(whole.encode())):
        stored.write(ERR, *piece)
    # Secrets that overlap may give one mask or two.
    assert stored.close().replace(MASK, "") == mask_for(secrets, ())(whole).replace(MASK, "")
    assert not any(secret in text for secret in secrets for text in (stored.text, *stored.log.stderr))


@quick
@given(st.data(), st.integers(0, 250))
def test_a_long_log_keeps_its_beginning_and_end_and_counts_the_rest(small, data, lines):
    whole, stored = "".join(f"{number}é\n" for number in range(1, lines + 1)).encode(), Stored()
    for piece, then_store in data.draw(in_pieces(whole)):
        for start in range(0, len(piece), 20):
            stored.write(OUT, piece[start : start + 20], then_store and start % 100 == 0)
    head, cut, tail = stored.close().partition(" bytes of output are cut here]\n")
    if not cut:
        assert (head.encode(), len(whole) < 450) == (whole, True)
        return
    head, _, missing = head.rpartition("[")
    end = len(whole) - len(tail.encode())
    start = end - int(missing.replace(",", ""))
    assert (head.encode().removesuffix(b"\n"), tail.encode()) == (whole[:start].removesuffix(b"\n"), whole[end:])
    assert (300 <= start < 350, 60 <= len(whole) - end < 110) == (True, True)
    assert all(
        f"{number}é".startswith(text) or f"{number}é".endswith(text) for number, text, s in stored.lines if s is OUT
    )


def test_output_waits_in_a_file_while_it_cannot_be_stored():
    stored, line = Stored(), b"x" * 999 + b"\n"
    for _ in range(2000):
        stored.write(OUT, line)
    assert stored.log.spool.has_backlog
    assert stored.close() == line.decode() * 2000


def test_on_a_full_disk_the_job_waits_and_loses_nothing(monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "/no/such/folder")
    stored, line, written = Stored(), b"x" * 999 + b"\n", []

    def print_much():
        for _ in range(3000):
            stored.write(OUT, line)
            written.append(len(line))
            stored.log.spool.wait_for_room()

    (job := threading.Thread(target=print_much, daemon=True)).start()
    until(lambda: sum(written) > spool.MOST_IN_MEMORY, "the memory to fill")
    job.join(0.2)
    assert sum(written) < 1.1 * spool.MOST_IN_MEMORY
    until(lambda: stored.store() or not job.is_alive(), "the job to go on")
    assert stored.close() == line.decode() * 3000
