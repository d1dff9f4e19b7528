"""The versions of a definition, and the differences between two of them."""

from typing import Any

from django.http import HttpRequest

from console.accounts.access import principal_of
from orchestration.queries.definitions import find_version, versions_around
from orchestration.refusals import NotFound

from .. import params
from .differences import differences

MOST_VERSIONS = 30


def versions_context(request: HttpRequest, kind: str, name: str) -> dict[str, Any]:
    """Returns what `parts/versions.html` shows."""
    who, number = principal_of(request), params.number(request, "version")
    chosen = find_version(who, kind, name, number or None)
    if chosen is None:
        raise NotFound(f"The {kind} {name} has no version {number}.")
    other = find_version(who, kind, name, params.number(request, "against") or chosen.number - 1)
    return {
        "chosen": chosen,
        "other": other,
        "differences": differences(other.source, chosen.source) if other else [],
        "versions": versions_around(who, kind, name, chosen.number, MOST_VERSIONS),
    }
