"""Feeds output to the ranking as a worker does."""

import json
from pathlib import Path

from orchestration.causes import OutputTail
from orchestration.causes.ranking import rank

TOOL_OUTPUT = json.loads(Path(__file__).with_name("tool_output.json").read_text(encoding="utf-8"))


def lines_of(output):
    """`output` holds pairs of a stream's name and a piece of text."""
    tail = OutputTail()
    for stream, text in output:
        tail.add(text, on_stderr=stream == "stderr")
    return tail.lines()


def best_line(output):
    ranked = rank(lines_of(output))
    return ranked[0].text if ranked else ""


def cause_of(stderr_lines):
    return best_line([("stderr", "\n".join(stderr_lines))])
