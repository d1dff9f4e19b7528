"""Finds the line that says why a run failed, and tells which failures share a cause. Nothing here uses Django."""

from .last_line import last_line_cause
from .lines import TAIL_LINES, Line, OutputTail, visible, without_escapes
from .patterns import check_pattern, matches_whole, position_of_match
from .ranking import Candidate, best_unusual, fingerprint, rank, stack_for, usual_fingerprints
from .signatures import common_to, pattern_of, signature_of

__all__ = [
    "TAIL_LINES",
    "Candidate",
    "Line",
    "OutputTail",
    "best_unusual",
    "check_pattern",
    "common_to",
    "fingerprint",
    "last_line_cause",
    "matches_whole",
    "pattern_of",
    "position_of_match",
    "rank",
    "signature_of",
    "stack_for",
    "usual_fingerprints",
    "visible",
    "without_escapes",
]
