"""How a failed attempt to send a message is reported."""

from collections.abc import Sequence

from orchestration.refusals import Refusal

LONGEST_ERROR = 500


class DeliveryError(Refusal):
    """A message did not get through. The text names the cause and holds no credentials, so it may be stored."""

    def __init__(self, cause: str, *, permanent: bool = False, unreached: Sequence[str] = (), output: str = "") -> None:
        super().__init__(one_line(cause))
        self.permanent = permanent  # Trying again would change nothing.
        self.unreached = list(unreached)  # The mail server refused these addresses, and not the mail as such.
        self.output = output  # A command printed this. It may hold anything, so it is never stored or logged.

    @property
    def affects_all_messages(self) -> bool:
        """Returns whether the next message to the same destination would fail too. One full mailbox does not count."""
        return not (self.permanent or self.unreached)


def one_line(answer: str) -> str:
    """Shortens a server's answer to one printable line."""
    printable = "".join(each if each.isprintable() else " " for each in answer[: LONGEST_ERROR * 4])
    return " ".join(printable.split())[:LONGEST_ERROR]


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
