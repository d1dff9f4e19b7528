"""Names and globs in lists and filters. A name is exact unless it has a `*`, which makes it a glob."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def is_glob(name: str) -> bool:
    return "*" in name


def matches(name: str, wanted: Iterable[str]) -> bool:
    """Returns whether `name` is one of the wanted names, or fits one of the wanted globs."""
    return any(fnmatchcase(name, each) if is_glob(each) else name == each for each in wanted)
