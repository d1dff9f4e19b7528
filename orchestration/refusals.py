"""Why a request was turned down. Each message is written for the person who made it."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class Refusal(Exception):
    """Nothing was changed."""


class NotFound(Refusal):
    pass


class Forbidden(Refusal):
    pass


class WrongState(Refusal):
    pass


class ChangedMeanwhile(WrongState):
    """Someone has changed what a form showed. `version` is what the form must carry to be accepted after all."""

    def __init__(self, message: str, version: int | str) -> None:
        super().__init__(message)
        self.version = version


class Invalid(Refusal):
    pass


class TooLarge(Refusal):
    pass


def hint(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a refusal, if `word` nearly is a known one."""
    near = get_close_matches(word[:200], list(islice(known, 5000)), n=1)
    return f" Did you mean '{near[0]}'?" if near else ""
