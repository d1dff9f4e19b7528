"""What JS7 does to a job's script, and the values that a script returns."""

import re

from importers.shell_quoting import OTHER_LANGUAGE

from .expressions import Untranslatable
from .inventory import Inventory

RETURN_VALUES = "JS7_RETURN_VALUES"
_INCLUDE = re.compile(r"^(?:##|::|//)!include[ \t]+(\S+)[ \t]*(.*)$", re.MULTILINE)
_REPLACEMENT = re.compile(r"""--replace[ \t]*=[ \t]*(["'])([^"'\\]+)\1[ \t]*,[ \t]*(["'])([^"'\\$]*)\3[ \t]*""")
_FILE = rf"""(?:"\$\{{?{RETURN_VALUES}\}}?"|\$\{{?{RETURN_VALUES}\}}?)"""
_ECHO = re.compile(
    rf"""^(?P<indent>[ \t]*)echo[ \t]+(?:"(?P<name>\w+)=(?P<value>[^"\\\n]*)"|(?P<bare>\w+)=(?P<word>[\w$./:+-]*))"""
    rf"[ \t]*>>[ \t]*{_FILE}[ \t]*$",
    re.MULTILINE,
)
_WINDOWS = re.compile(r"(?im)^[ \t]*(?:@?echo off|@rem |@setlocal|@@findstr)|%(?:JS7_\w+|ERRORLEVEL)%|^[a-z]:\\")
_PASSING_ON = f"""\
# Lines like name=value in this file set the order's variables.
{RETURN_VALUES}=$(mktemp) && export {RETURN_VALUES}
trap 'while IFS== read -r name value || [ "$name" ]; do orchmon set "$name" "$value" 2>/dev/null || :; done \\
  < "${RETURN_VALUES}"; rm -f "${RETURN_VALUES}"' EXIT
"""


def is_for_windows(script: str) -> bool:
    return bool(_WINDOWS.search(script))


def with_includes(script: str, inventory: Inventory) -> str:
    def included(line: re.Match[str]) -> str:
        if not (entry := inventory.find("includescript", line[1])):
            raise Untranslatable(f"the script {line[1]} is not in the input")
        if _REPLACEMENT.sub("", line[2]).strip():
            raise Untranslatable(f"the importer does not know what follows the name {line[1]}")
        text = entry.root.text("script")
        for replacement in _REPLACEMENT.finditer(line[2]):
            text = text.replace(replacement[2], replacement[4])
        return text

    return _INCLUDE.sub(included, script.replace("\r\n", "\n"))


def returned_names(script: str) -> list[str]:
    """Returns the variables that the script is seen to return."""
    lines = (line for line in script.split("\n") if RETURN_VALUES in line)
    return [found[1] for line in lines if (found := re.search(r"""\b(?:echo|printf)\s+["']?(\w+)=""", line))]


def returns_unnamed(script: str) -> bool:
    """Whether the script may return more variables than it is seen to."""
    return script.count(RETURN_VALUES) > len(returned_names(script))


def with_returns(script: str, our_names: dict[str, str]) -> str:
    """Has the script set the order's variables where it wrote to JS7's file. `our_names` has those that can be set."""

    def as_command(echo: re.Match[str]) -> str:
        name, value = echo["name"] or echo["bare"], echo["value"] or echo["word"] or ""
        is_plain = name in our_names and value != "-"
        return f'{echo["indent"]}orchmon set {our_names[name]} "{value}"' if is_plain else echo[0]

    if RETURN_VALUES not in script:
        return script
    if OTHER_LANGUAGE.match(script):
        raise Untranslatable("the script is not for a Unix shell; have it call orchmon set")
    # Within a here-document, such a line is text, and may run elsewhere.
    if "<<" not in script and RETURN_VALUES not in (rewritten := _ECHO.sub(as_command, script)):
        return rewritten
    if re.search(r"\btrap\b|\bexec +[^\s<>0-9]", script) or any(name != ours for name, ours in our_names.items()):
        raise Untranslatable("the script has a trap or exec, or a variable has another name here; call orchmon set")
    first_line = re.match(r"\s*#![^\n]*\n", script)
    return script[: first_line.end()] + _PASSING_ON + script[first_line.end() :] if first_line else _PASSING_ON + script
