"""What changed between two texts, line by line."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import islice

MOST_LINES = 2000
# Above this many lines, `difflib` may take seconds to find the shortest difference.
LONGEST_COMPARED = 2000


def differences(before: str, after: str) -> list[tuple[str, str]]:
    """Returns the lines of a unified diff, each with its tone."""
    lines = list(islice(_unified(before.splitlines(), after.splitlines()), MOST_LINES + 1))
    return [*lines[:MOST_LINES], ("busy", "More differences follow.")] if len(lines) > MOST_LINES else lines


def _unified(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    for group in _LongTextMatcher(old, new).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield "busy", f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@"
        for kind, old_start, old_end, new_start, new_end in group:
            if kind == "equal":
                yield from (("", f" {line}") for line in old[old_start:old_end])
            else:
                yield from (("bad", f"-{line}") for line in old[old_start:old_end])
                yield from (("good", f"+{line}") for line in new[new_start:new_end])


class _LongTextMatcher(SequenceMatcher[str]):
    """Compares texts of any length, by parting them at the lines that occur once in each."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self.old, self.new = old, new

    def get_matching_blocks(self) -> list[Match]:
        pairs, old_start, new_start = list[tuple[int, int]](), 0, 0
        end = len(self.old), len(self.new)
        for old_end, new_end in [*_anchors(self.old, self.new), end]:
            between = _equal_lines(self.old[old_start:old_end], self.new[new_start:new_end])
            pairs += [*((old_start + old, new_start + new) for old, new in between), (old_end, new_end)]
            old_start, new_start = old_end + 1, new_end + 1
        blocks: list[Match] = []
        for old, new in pairs[:-1]:
            if blocks and (blocks[-1].a + blocks[-1].size, blocks[-1].b + blocks[-1].size) == (old, new):
                blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + 1)
            else:
                blocks.append(Match(old, new, 1))
        return [*blocks, Match(*end, 0)]


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Returns the places of the most lines that occur once in each text, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: place for place, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    # This is patience sorting: `ends[n]` is the best last anchor of a run of n + 1 anchors.
    ends, previous = list[tuple[int, int]](), dict[tuple[int, int], tuple[int, int] | None]()
    for anchor in ((place, places[line]) for place, line in enumerate(old) if line in places):
        length = bisect(ends, anchor[1], key=lambda each: each[1])
        previous[anchor] = ends[length - 1] if length else None
        ends[length : length + 1] = [anchor]
    found = ends[-1:]
    while found and (earlier := previous[found[-1]]):
        found.append(earlier)
    return found[::-1]


def _equal_lines(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Pairs the lines that two stretches share. Between their equal ends, a very long one counts as replaced."""
    head = _equal_at_start(old, new)
    tail = _equal_at_start(old[head:][::-1], new[head:][::-1])
    middles = old[head : len(old) - tail], new[head : len(new) - tail]
    comparable = all(middles) and max(map(len, middles)) <= LONGEST_COMPARED
    blocks = SequenceMatcher(None, *middles).get_matching_blocks() if comparable else []
    return [
        *((place, place) for place in range(head)),
        *((head + block.a + step, head + block.b + step) for block in blocks for step in range(block.size)),
        *((len(old) - back, len(new) - back) for back in range(tail, 0, -1)),
    ]


def _equal_at_start(old: list[str], new: list[str]) -> int:
    unequal = (place for place, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(unequal, min(len(old), len(new)))
