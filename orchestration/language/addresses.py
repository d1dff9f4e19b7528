"""Lists of mail addresses, as people type and paste them."""

import re

from .faults import quoted

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_ADDRESS = re.compile(rf"{_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL})*")
# The standard library's parser takes neither spaces nor semicolons between addresses, and drops what it cannot read.
_ENTRY = re.compile(r'(?:"[^"\n]*+"[ \t]*+|[^<>@,;"\n]*+)<([^<>\n]*+)>|([^\s,;]+)')


def parse_addresses(text: str) -> tuple[str, ...]:
    """Returns the bare addresses, each once. Commas, semicolons or spaces separate them, and names are dropped."""
    addresses: dict[str, str] = {}
    for entry in _ENTRY.finditer(" ".join(text.replace("\n", ",").split())):
        address = (entry[2] or entry[1]).strip()
        if len(address) > 254 or not _ADDRESS.fullmatch(address):
            raise ValueError(f"{quoted(address)} is not a mail address")
        addresses.setdefault(address.lower(), address)
    return tuple(addresses.values())
