"""Keeps passwords and tokens out of labels, errors and the stored settings."""

import re
from base64 import b64encode
from urllib.parse import unquote

from orchestration.hidden_text import MASK
from orchestration.language import Channel
from orchestration.worker.environment import secrets
from orchestration.worker.jobs.masking import SHORTEST_DISTINCTIVE, mask_for

# In the URLs of most other services, a token stands where the host would.
_SCHEME_WITH_HOST = re.compile(r"(?i)(?:json|xml|form|apprise|gotify)s?|https?|(?:stomp|smtp).*")
_URL = re.compile(r"(?:[^/?#]*@)?(?P<host>[\w.-]+(?::\d+)?)(?P<path>/[^@?#]*)?(?P<query>[?#][^@]*)?")
_ONLY_A_VHOST = re.compile(r"\?vhost=[^&#]*")
_WORD = re.compile(r"""[^\s/:@?&=#,;'"]+""")
_USER_AND_PASSWORD = re.compile(r"://([^\s/@]+:[^\s/]+)@")
_PLACEHOLDER = re.compile(r"(?P<shown>.*) \(credentials (?P<id>[0-9a-f]{12})\)", re.DOTALL)


def shown_url(url: str) -> str:
    """Returns the parts of a URL that cannot be credentials."""
    scheme, _, rest = url.strip().partition("://")
    if not (_SCHEME_WITH_HOST.fullmatch(scheme) and (parts := _URL.fullmatch(rest))):
        return f"{scheme}://…"
    if scheme.lower().startswith("stomp"):
        query = parts["query"] if _ONLY_A_VHOST.fullmatch(parts["query"] or "") else ""
        return f"{scheme}://{parts['host']}{parts['path'] or ''}{query}"
    return f"{scheme}://{parts['host']}{'/…' if parts['path'] else ''}"


def shown_command(command: str) -> str:
    """Returns the program alone, because arguments and variables may hold a token."""
    program, *rest = command.split()
    return "…" if "=" in program or "://" in program else program + (" …" if rest else "")


def shown_target(kind: str, target: str) -> str:
    if placeholder := _PLACEHOLDER.fullmatch(target):
        return placeholder["shown"]
    if kind == "log_file":
        return target
    return shown_command(target) if kind == "command" else shown_url(target)


def may_hold_credentials(channel: Channel) -> bool:
    """Returns whether the target is a URL that cannot be shown in full, or a command with a URL in it."""
    if not isinstance(channel.target, str) or channel.kind == "log_file" or credential_id(channel):
        return False
    return "://" in channel.target and shown_target(channel.kind, channel.target) != channel.target.strip()


def placeholder_for(kind: str, target: str, id: str) -> str:
    """Returns what the settings document says in place of a target that is stored as a `ChannelCredential`."""
    return f"{shown_target(kind, target)} (credentials {id})"


def credential_id(channel: Channel) -> str | None:
    """Returns the id that the channel's placeholder names, or None if its target is no placeholder."""
    placeholder = _PLACEHOLDER.fullmatch(channel.target) if isinstance(channel.target, str) else None
    return placeholder["id"] if placeholder else None


def hide(text: str, target: str, public: str = "") -> str:
    """Masks the worker's secrets and each word of `target`, except for the words that `public` shows anyway."""
    written = _WORD.findall(target)
    words = {*written, *map(unquote, written)} - set(_WORD.findall(public))
    # A Basic header is masked whole, because its password may be too short to be recognised inside it.
    words |= {b64encode(unquote(pair).encode()).decode() for pair in _USER_AND_PASSWORD.findall(target)}
    text = mask_for((), (*sorted(words), *secrets().values()))(text)
    for word in sorted((word for word in words if len(word) < SHORTEST_DISTINCTIVE), key=len, reverse=True):
        # A short word may be part of an ordinary one, so it is masked only where it stands alone.
        text = re.sub(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", MASK, text)
    return text
