"""Finds the line that says why a run failed, and tells which failures share a cause. Nothing here uses Django.

`ranking` and `last_line` are slow to import and serve only workers, so they are not imported here.
"""

from .lines import TAIL_LINES, Line, OutputTail, visible, without_escapes
from .patterns import check_pattern, matches_whole, position_of_match
from .signatures import common_to, pattern_of, signature_of

__all__ = [
    "TAIL_LINES",
    "Line",
    "OutputTail",
    "check_pattern",
    "common_to",
    "matches_whole",
    "pattern_of",
    "position_of_match",
    "signature_of",
    "visible",
    "without_escapes",
]
