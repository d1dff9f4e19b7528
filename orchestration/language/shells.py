"""The `shell` key: the program that runs a script."""

import shlex
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from .values import NonEmptyText

DEFAULT_SHELL = "bash -e -o pipefail"
# What the scripts of release 0.1.0 ran under. A migration wrote it into the versions that were stored then.
FORMER_SHELL = "sh -e"


def _check_command(shell: str) -> str:
    try:
        words = shlex.split(shell)
    except ValueError:
        raise ValueError("a quote is not closed; name a program and its options, such as sh -e") from None
    if not words[0] or words[0].startswith(("-", "#!")):
        raise ValueError("must begin with a program, such as sh -e or python3")
    if "-c" in words or "{0}" in words:
        raise ValueError("name only the program and its options, without -c or {0}; the script is passed to it")
    return " ".join(map(shlex.quote, words))


Shell = Annotated[NonEmptyText, AfterValidator(_check_command)]


def changed_defaults(stored: Mapping[str, Any], applied: Mapping[str, Any]) -> list[str]:
    """Says how a document will behave differently because it leaves out keys that its stored version has.

    Without this, nobody could tell why an unchanged file makes a new version after an upgrade.
    """
    notes = []
    if stored.get("shell") == FORMER_SHELL and "shell" not in applied:
        notes.append(
            f"The previous version ran its scripts under {FORMER_SHELL}. This one names no shell, so they run under"
            f" {DEFAULT_SHELL}. To keep the previous shell, add: shell: {FORMER_SHELL}"
        )
    before, after = stored.get("jobs", {}), applied.get("jobs", {})
    stopped_quietly = {name for name, job in before.items() if job.get("keep_processes") is False}
    if any("keep_processes" not in after[name] for name in stopped_quietly & after.keys()):
        notes.append(
            "The previous version stopped a job's background processes quietly when its script ended. In this one they"
            " get the job's grace to finish, and the run fails if they do not. To stop them quietly, give the job:"
            " keep_processes: false"
        )
    return notes
