"""What an order's state holds about approvals. It is stored as JSON, like the rest of that state."""

from msgspec import Struct, field

AGAIN = ""  # A question that is asked again belongs to the whole order, and has this in place of a step's key.


class Question(Struct, omit_defaults=True, frozen=True):
    """An approval apart from its definition, so that a callee or a newer version can ask it again."""

    step: str
    text: str  # This is a template, which the order's variables are filled into.
    by: tuple[str, ...] = ()
    self_approval: bool = False
    timeout: float | None = None

    @property
    def approvers(self) -> tuple[frozenset[str], bool]:
        """Two questions that have this in common may be answered by the same people."""
        return frozenset(self.by), self.self_approval


class Approvals(Struct, omit_defaults=True):
    asked: list[str] = field(default_factory=list)  # These steps wait for an answer.
    times_asked: int = 0  # It tells a question from the same one that was asked earlier.
    timed_out: list[str] = field(default_factory=list)  # The clock time of these steps' timeout has struck.
    # The order is behind these, though its own version does not have them. They are a caller's or an older version's.
    carried: list[Question] = field(default_factory=list)
    # After a change, these are asked one after the other. The order starts nothing until all are approved.
    again: list[Question] = field(default_factory=list)
    again_because: str = ""
