"""HCL's one-line recovery clause."""

import re

from .faults import Unknown, quoted

_ACTIONS = ("stop", "continue", "rerun", "restart", "failover", "disable")
_OPTIONS = ("same_workstation", "repeatevery", "for")


def parse_clause(clause: str) -> dict[str, str]:
    """Returns the keys of `recovery` that the clause stands for.

    Its form is `[stop | continue | rerun [same_workstation] [repeatevery hhmm] [for N attempts]] [after JOB]`.
    """
    head, *job = re.split(r"(?<!\S)after(?!\S)", clause, maxsplit=1, flags=re.IGNORECASE)
    action, *words = head.lower().split() or ["stop"]
    if action in _OPTIONS:
        raise ValueError(f"{action} must follow rerun")
    if action not in _ACTIONS:
        raise Unknown("word", action, (*_ACTIONS, "after"))
    keys = {"on_failure": "failover" if action == "rerun" else action, **_options(action, words)}
    if job and not job[0].strip():
        raise ValueError("after must be followed by the recovery job's name")
    return {**keys, "after": job[0].strip()} if job else keys


def _options(action: str, words: list[str]) -> dict[str, str]:
    keys: dict[str, str] = {}
    rest = iter(words)
    for word in rest:
        if word not in _OPTIONS:
            raise Unknown("word", word, (*_OPTIONS, "after"))
        if action in ("stop", "continue", "disable"):
            raise ValueError(f"{word} goes with rerun, not with {action}")
        if word == "repeatevery":
            key, value = "every", _interval(next(rest, ""))
        elif word == "for":
            key, value = "attempts", _attempts(next(rest, ""), next(rest, ""))
        else:
            key, value = "on_failure", "restart"
        if key in keys:
            raise ValueError(f"{word} is given twice")
        keys[key] = value
    return keys


def _interval(hhmm: str) -> str:
    if not re.fullmatch(r"[0-9]{2}[0-5][0-9]", hhmm):
        raise ValueError(f"repeatevery takes hours and minutes as four digits, such as 0130, not {quoted(hhmm)}")
    return f"{hhmm[:2]}h{hhmm[2:]}m"


def _attempts(number: str, word: str) -> str:
    if word not in ("attempt", "attempts"):
        raise ValueError("for takes a number and the word attempts, as in: for 3 attempts")
    return number
