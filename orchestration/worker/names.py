"""What a workstation or a pool may be called."""

import re

from orchestration.refusals import Invalid


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise Invalid(f"{name!r} must be at most 100 letters, digits, dots, dashes or underscores.")
    return name
