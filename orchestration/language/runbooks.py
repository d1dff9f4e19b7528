"""Finds the links in a job's runbook or in a note. Only http and https addresses count, and all else stays text."""

import re

# The punctuation of the sentence around an address is not part of it, but brackets that pair up within it are.
_ADDRESS = re.compile(r"""\b(https?://(?:[^\s<>"()]|\([^\s<>"()]*\))+)(?<![.,;:!?'’”])""", re.IGNORECASE)


def split_at_links(text: str) -> list[tuple[str, bool]]:
    """Returns the pieces of the text, each with whether it is a link."""
    return [(piece, bool(place % 2)) for place, piece in enumerate(_ADDRESS.split(text)) if piece]
