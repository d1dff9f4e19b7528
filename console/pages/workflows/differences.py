"""What changed between two texts, line by line."""

from difflib import unified_diff
from itertools import islice

MOST_LINES = 2000
# Above this many lines, finding the shortest difference takes too long.
LONGEST_COMPARED = 2000
KINDS = {"+": "good", "-": "bad", "@": "busy"}


def differences(before: str, after: str) -> list[tuple[str, str]]:
    """Lines of a unified diff, each with its tone."""
    old, new = before.splitlines(), after.splitlines()
    same = next(
        (place for place, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
    start = max(0, same - 3) if max(len(old), len(new)) > LONGEST_COMPARED else 0
    end = start + LONGEST_COMPARED
    lines = islice(unified_diff(old[start:end], new[start:end], lineterm=""), 2, MOST_LINES)
    found = [(KINDS.get(line[:1], ""), line) for line in lines]
    if found and (start or old[end:] or new[end:]):
        found.insert(0, ("busy", f"A long text: only lines {start + 1:,} to {end:,} are compared."))
    return found
