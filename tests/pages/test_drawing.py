"""Log lines and durations."""

import pytest

from console.pages.runs.terminal import shown
from console.pages.times import rough, took
from orchestration.queries.logs import Line, Stream


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("a <b> & c", "a &lt;b&gt; &amp; c"),
        ("10%\r50%\r100%", "100%"),
        ("from Windows\r", "from Windows"),
        ("\x1b[31mred\x1b[0m <i>", '<span class="c1">red</span> &lt;i&gt;'),
        ("\x1b[1;92mgo", '<span class="c2 bold">go</span>'),
        ("\x1b[38;2;0;0;200mblue", '<span class="c4">blue</span>'),
        ("\x1b[2K\x07cleared", "cleared"),
        ("\x1b]8;;javascript:x\x1b\\link\x1b]8;;\x1b\\", "link"),
    ],
)
def test_a_line_looks_as_in_a_terminal(text, html):
    assert shown([Line(1, text, Stream.OUT)])[0].html == html


def test_a_search_marks_text_and_never_markup():
    assert shown([Line(1, "<LT>", Stream.OUT)], "lt")[0].html == "&lt;<mark>LT</mark>&gt;"


@pytest.mark.parametrize(
    ("seconds", "exact", "about"),
    [(-1, "0ms", "0 s"), (0.85, "850ms", "0 s"), (2, "2s", "2 s"), (242, "4m 02s", "4 min"), (7500, "2h 05m", "2 h")],
)
def test_durations(seconds, exact, about):
    assert (took(seconds), rough(seconds)) == (exact, about)
