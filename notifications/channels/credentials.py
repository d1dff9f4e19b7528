"""Keeps passwords and tokens out of labels and errors."""

import re
from urllib.parse import unquote

# For most other services the place of the host is taken by a token.
_NAMES_A_HOST = re.compile(r"(?i)(?:json|xml|form|apprise|gotify)s?|https?|(?:stomp|smtp).*")
_URL = re.compile(r"(?:[^/?#]*@)?(?P<host>[\w.-]+(?::\d+)?)(?P<path>/[^@?#]*)?(?:[?#][^@]*)?")
_WORD = re.compile(r"""[^\s/:@?&=#,;'"]+""")


def shown_url(url: str) -> str:
    scheme, _, rest = url.strip().partition("://")
    if not (_NAMES_A_HOST.fullmatch(scheme) and (parts := _URL.fullmatch(rest))):
        return f"{scheme}://…"
    if scheme.lower().startswith("stomp"):
        return f"{scheme}://{parts['host']}{parts['path'] or ''}"
    return f"{scheme}://{parts['host']}{'/…' if parts['path'] else ''}"


def shown_command(command: str) -> str:
    """The program alone: arguments and variables may hold a token."""
    program, *rest = command.split()
    return "…" if "=" in program else program + (" …" if rest else "")


def hide(text: str, secret: str, but: str = "") -> str:
    """Masks each part of `secret`, except those that `but` shows anyway."""
    words = {*_WORD.findall(secret), *map(unquote, _WORD.findall(secret))} - set(_WORD.findall(but))
    for word in sorted(words, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])" if len(word) < 6 else re.escape(word), "***", text)
    return text
