"""The filter grammar that pages, the API and commands share.

A name is exact unless it has a `*`, which makes it a glob. A filter that is given several values selects the rows that
match any of them, and a filter with no value selects every row. Different filters must all match.
"""

import re
from collections.abc import Callable, Collection, Iterable

from django.db import connection
from django.db.models import Q

from orchestration.engine.variables import check_text
from orchestration.language.globs import is_glob as is_glob
from orchestration.language.globs import matches as matches
from orchestration.principal import Principal
from orchestration.refusals import NotFound, hint
from orchestration.store.search import any_case as any_case

from .visibility import sees_everything, visible_workflow_ids, visible_workflows

LONGEST_NAME = 1000
ANY_TEXT = r"(?:.|\n)*"  # On SQLite a dot alone would stop at a line break, and on PostgreSQL it would not.


def expand_globs(wanted: Collection[str], known: Callable[[], Iterable[str]]) -> list[str] | None:
    """Returns the names that a filter selects, or None if it has no value. `known` is called only for a glob."""
    wanted = without_blanks(wanted)
    if not any(map(is_glob, wanted)):
        return wanted or None
    return [name for name in known() if name and matches(name, wanted)]


def without_blanks(values: Iterable[str]) -> list[str]:
    """An empty value, as in `?job=`, counts as not given."""
    return list(dict.fromkeys(str(value) for value in values if value))


def selected_workflows(who: Principal, wanted: Collection[str], must_exist: bool = True) -> dict[int, str] | None:
    """Returns the names, by id, of the visible workflows that a filter selects, or None if no row is to be left out.

    With `must_exist` an unknown name is refused, so that a typo does not pass for a workflow with nothing to show.
    """
    wanted = without_blanks(wanted)
    if not wanted and sees_everything(who):
        return None
    for name in wanted:
        check_text("The workflow's name", name, LONGEST_NAME)
    workflows = visible_workflows(who)
    if wanted and not any(map(is_glob, wanted)):
        workflows = workflows.filter(name__in=wanted)
    found = {id: name for id, name in workflows.values_list("id", "name") if not wanted or matches(name, wanted)}
    for name in wanted:
        if must_exist and not is_glob(name) and name not in found.values():
            raise no_such_workflow(who, name)
    return found


def selected_workflow_ids(who: Principal, wanted: Collection[str], must_exist: bool = True) -> Collection[int] | None:
    """Is like `selected_workflows`, and saves a query where no name is given."""
    return selected_workflows(who, wanted, must_exist) if any(wanted) else visible_workflow_ids(who)


def no_such_workflow(who: Principal, name: str) -> NotFound:
    known = visible_workflows(who).filter(retired=False).values_list("name", flat=True)
    return NotFound(f"There is no workflow '{name}'.{hint(name, known)}")


def containing(column: str, text: str) -> Q:
    """Matches where the column contains `text`, in any letter case."""
    if text.isascii():
        return Q(**{f"{column}__icontains": text})
    # SQLite's LIKE knows the cases of ASCII letters only.
    return Q(**{f"{column}__regex": any_case(text)})


def containing_glob(column: str, text: str, gap: str = ANY_TEXT) -> Q:
    """Like `containing`, but each `*` in `text` stands for whatever the regular expression `gap` matches."""
    if not is_glob(text):
        return containing(column, text)
    first, *middle, last = map(any_case, re.split(r"\*+", text))
    # SQLite uses Python's regular expressions, which need atomic groups or they backtrack for minutes on many stars.
    part = "(?>{gap}?{text})" if connection.vendor == "sqlite" else "{gap}{text}"
    pattern = first + "".join(part.format(gap=gap, text=each) for each in middle) + gap + last
    return Q(**{f"{column}__regex": pattern})


def id_in(word: str) -> int | None:
    """Reads an id such as `17` or `#17`, and returns None for any other text."""
    return int(found[1]) if (found := re.fullmatch(r"#?([0-9]{1,18})", word.strip())) else None
