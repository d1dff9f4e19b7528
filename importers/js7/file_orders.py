"""Turns a file order source into a file trigger."""

import glob
import re
from typing import Any

from importers.conversion import Conversion, Draft
from importers.names import path_name
from orchestration.language import show_duration

from .expressions import Untranslatable, parse_value
from .inventory import Entry
from .nodes import todo_for_unknown_keys
from .variables import Variables

FILE_VARIABLE = "file"
JS7_DELAY, OUR_DELAY = 2, 10
_PLAIN_PIECE = r"\.\*|\\[.-]|[\w -]"


def trigger_of(source: Entry, draft: Draft, variables: Variables, conversion: Conversion) -> dict[str, Any]:
    root = source.root
    root.pass_over("timeZone", "orderIdExpression", "tags")
    directory, agent = root.text("directory"), path_name(root.text("agentName", "agentId", "agentPath"))
    pattern, delay = root.text("pattern"), root.number("delay")
    if written := root.text("directoryExpr"):
        directory = variables.scope(root.place, {}).value_of(parse_value(written)).as_constant()
    if not directory.startswith("/"):
        raise Untranslatable("its directory is not an absolute path on Unix")
    if root.raw("priority"):
        draft.note(root.place, "The priority of a file order source's orders is left out.")
    conversion.requires("workstation", agent, root.place)
    draft.note(root.place, "A file trigger passes over names that begin with a dot, or end in .part or .tmp.")
    names, delay = _as_glob(pattern), JS7_DELAY if delay is None else delay
    trigger = {
        "file": f"{glob.escape(directory.rstrip('/'))}/{names or '*'}",
        "name_matches": None if names else pattern,
        "workstation": agent,
        "stable": None if delay == OUR_DELAY else show_duration(delay),
        "set": FILE_VARIABLE,
    }
    todo_for_unknown_keys(root, draft, trigger)
    return trigger


def _as_glob(pattern: str) -> str | None:
    """Returns None unless a glob says exactly the same as the regular expression."""
    inner = pattern.removeprefix("^").removesuffix("$") or ".*"
    if not re.fullmatch(f"(?:{_PLAIN_PIECE})+", inner):
        return None
    return re.sub(r"(?:\.\*)+|\\(.)", lambda piece: piece[1] or "*", inner)
