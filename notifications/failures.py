from collections.abc import Sequence

from orchestration.refusals import Refusal

LONGEST = 500


class Undelivered(Refusal):
    """A message did not get through. The text names the cause, and holds no credentials."""

    def __init__(self, cause: str, *, for_good: bool = False, unreached: Sequence[str] = ()) -> None:
        super().__init__(one_line(cause))
        self.for_good = for_good  # trying again would change nothing
        self.unreached = list(unreached)  # if the other recipients got it


def one_line(answer: str) -> str:
    """What a server or a command said, fit to be stored and shown."""
    return " ".join("".join(each if each.isprintable() else " " for each in answer[: LONGEST * 4]).split())[:LONGEST]


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
