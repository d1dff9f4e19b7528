"""What an API call gives a command, whichever way it went."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from orchestration.refusals import Refusal


class Reply(NamedTuple):
    status: int
    body: Iterable[bytes]


class Refused(Refusal):
    """`errors` is the list in the API's reply. Each has a `message`, and a fault in a definition also a `line`."""

    def __init__(self, status: int, errors: list[dict[str, Any]]) -> None:
        super().__init__(" ".join(each["message"] for each in errors))
        self.status, self.errors = status, errors


class Unavailable(Refused):
    """The server or its database does not answer. A write may have gone through all the same."""

    @classmethod
    def because(cls, message: str) -> "Unavailable":
        return cls(503, [{"message": message}])
