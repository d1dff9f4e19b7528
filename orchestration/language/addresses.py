"""Lists of mail addresses, as people type and paste them."""

import re

from .faults import quoted

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_ADDRESS = re.compile(rf"{_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL})*")
# The standard library's parser takes neither spaces nor semicolons between addresses, and drops what it cannot read.
_NAME_PART = r'[^<>@,;"\n]*+'
# Outlook writes `Doe, Jane <jane@example.com>`, so a name without quotes may hold one comma.
_NAME = rf'"[^"\n]*+"[ \t]*+|{_NAME_PART}(?:,{_NAME_PART})?'
_ENTRY = re.compile(rf"(?![\s,;])(?:{_NAME})<([^<>\n]*+)>|([^\s,;]+)")
_DOMAIN_BEFORE_COMMA = re.compile(r'([^\s,"<]+\.[A-Za-z]{2,}) ?,')


def parse_addresses(text: str) -> tuple[str, ...]:
    """Returns the bare addresses, each once. Commas, semicolons or spaces separate them, and names are dropped."""
    addresses: dict[str, str] = {}
    for entry in _ENTRY.finditer(" ".join(text.replace("\n", ";").split())):
        address = (entry[2] or entry[1]).strip()
        # In `ops.example.com, Jane <jane@example.com>` the first part is a mistyped address, and not a surname.
        if entry[1] and (mistyped := _DOMAIN_BEFORE_COMMA.match(entry[0])):
            address = mistyped[1]
        if len(address) > 254 or not _ADDRESS.fullmatch(address):
            raise ValueError(f"{quoted(address)} is not a mail address")
        addresses.setdefault(address.lower(), address)
    return tuple(addresses.values())
