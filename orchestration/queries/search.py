"""What a search text means for orders and errors.

Letter case does not matter, and `*` stands for any characters. Plain text is found wherever it occurs. `name=value`
is found only whole, so that `batch=2` does not take `batch=20`.
"""

import re
from collections.abc import Callable, Collection

import msgspec
from django.db.models import F, OuterRef, Q, Subquery
from django.db.models.lookups import IsNull

from orchestration.db import LARGEST_ID
from orchestration.engine.states import OrderState
from orchestration.hidden_text import without_reserved
from orchestration.models import ErrorEntry, Variables
from orchestration.models.orders import SharedVariables
from orchestration.store import search as text_index

from .filters import ANY_TEXT, any_case, containing, containing_glob, id_in, is_glob
from .paging import Page

CANDIDATES_AT_FIRST = 20_000
DISTINCTIVE_LENGTH = 8  # A value of this length is seldom found by chance in another variable.
_ASSIGNMENT = re.compile(r"(?P<name>[A-Za-z_][A-Za-z0-9_]*)\s*=\s*(?P<value>.*)")
# This matches any characters up to the end of a JSON string.
_WITHIN_JSON_STRING = r'(?:[^"\\]|\\.)*'
# A value goes on if a letter or digit follows, also behind punctuation as in `2.5` or `2-eu`.
_VALUE_ENDS = r"(?!\w|[-.,:/]\w)"

LookUp = Callable[[int | None, int], list[int]]  # It returns so many orders before an id, newest first.


class OrderSearch:
    """One text that orders are searched for. A request may page and count with it, and asks the indexes once."""

    def __init__(self, text: str) -> None:
        self._text = without_reserved(text)
        self._pieces = _pieces(self._text)
        self._newest: dict[LookUp, Page[int]] = {}
        self.condition = _order_matches(self._text)

    def candidates(self, states: Collection[str], cursor: int | None, count: int) -> Page[int]:
        """Only failed orders match by an error's text, so the error list is asked only for those."""
        look_ups = [self._in_variables, self._in_shared_sets, self._in_keys]
        if OrderState.FAILED in states:
            look_ups.append(self._in_errors)
        answers = [self._answer(look_up, cursor, count) for look_up in look_ups]
        # Beyond the end of an answer that was cut short, the others alone would miss some orders.
        end = max(answer.next or 0 for answer in answers)
        found = {id_in(self._text) or 0}.union(*(answer.items for answer in answers))
        return Page(sorted((id for id in found if end <= id < (cursor or LARGEST_ID)), reverse=True), end or None)

    def _answer(self, look_up: LookUp, cursor: int | None, count: int) -> Page[int]:
        def ask(before: int | None, most: int) -> Page[int]:
            ids = look_up(before, most)
            return Page(ids, ids[-1] if len(ids) == most else None)

        if look_up not in self._newest:
            self._newest[look_up] = ask(None, CANDIDATES_AT_FIRST)
        known = self._newest[look_up]
        if cursor is None or known.next is None or known.next < cursor:
            return known
        return ask(cursor, max(count, CANDIDATES_AT_FIRST))

    def _in_variables(self, before: int | None, count: int) -> list[int]:
        return text_index.newest_orders(text_index.VARIABLES, _as_stored_in_variables(self._text), before, count)

    def _in_shared_sets(self, before: int | None, count: int) -> list[int]:
        sharing = Variables.objects.filter(_has_shared_set(_in_variables(self._text)))
        sharing = sharing.alias(number=F("order_id") + 0).filter(number__lt=before or LARGEST_ID).order_by("-number")
        return list(sharing.values_list("order_id", flat=True)[:count])

    def _in_keys(self, before: int | None, count: int) -> list[int]:
        return text_index.newest_orders(text_index.KEYS, [self._pieces], before, count)

    def _in_errors(self, before: int | None, count: int) -> list[int]:
        return text_index.newest_orders(text_index.ERRORS, [self._pieces], before, count)


def _as_stored_in_variables(text: str) -> list[list[str]]:
    """Returns the alternatives for the index. `name=value` may be a variable, or stand inside some value."""
    assignment = _ASSIGNMENT.fullmatch(text)
    if not assignment:
        return [_pieces(_as_json(text))]
    name, value = assignment["name"], _as_json(assignment["value"])
    if max(map(len, _pieces(value))) >= DISTINCTIVE_LENGTH:
        return [[name, *_pieces(value)]]  # One look into the index then serves for both.
    return [_pieces(_as_json(text)), _pieces(f'"{name}":"{value}"')]


def _pieces(text: str) -> list[str]:
    return [piece for piece in text.split("*") if piece] or [""]


def _order_matches(text: str) -> Q:
    """Matches an order by its id, its key, its variables or its entries on the error list."""
    in_text, assignment = _in_variables(text), _ASSIGNMENT.fullmatch(text)
    # An order's own value replaces the one that it shares.
    inherited = ~containing("text", f'"{assignment["name"]}":') if assignment else Q()
    in_variables = in_text | inherited & _has_shared_set(in_text)
    in_errors = Q(state=OrderState.FAILED.value) & _has_row(ErrorEntry, text_contains("text", text))
    return _has_row(Variables, in_variables) | in_errors | text_contains("key", text) | Q(id=id_in(text) or 0)


def _in_variables(text: str) -> Q:
    found = text_contains("text", text, stored_as_json=True)
    if assignment := _ASSIGNMENT.fullmatch(text):
        # Variables are stored as one compact JSON object, in which `name=value` reads `"name":"value"`.
        found |= containing_glob(
            "text", f'"{assignment["name"]}":"{_as_json(assignment["value"])}"', _WITHIN_JSON_STRING
        )
    return found


def _has_shared_set(condition: Q) -> Q:
    """The children of a large fan-out share most of their variables, and each shared set is searched only once."""
    return Q(shared__isnull=False, shared__in=SharedVariables.objects.filter(condition))


def text_contains(column: str, text: str, stored_as_json: bool = False) -> Q:
    stored = _as_json(text) if stored_as_json else text
    if is_glob(text) or not _ASSIGNMENT.fullmatch(text):
        return containing_glob(column, stored, _WITHIN_JSON_STRING if stored_as_json else ANY_TEXT)
    # In JSON a line break before the text reads `\n`, which ends in a letter.
    whole = rf"(?:^|\W|\\n){any_case(stored)}{_VALUE_ENDS}"
    # The first condition is the cheap one, and leaves few rows for the second.
    return containing(column, stored) & Q(**{f"{column}__regex": whole})


def _as_json(text: str) -> str:
    return msgspec.json.encode(text).decode()[1:-1]


def _has_row(model: type[Variables | ErrorEntry], condition: Q) -> Q:
    """Matches an order that has such a row. Given a join or EXISTS, PostgreSQL may read the whole table."""
    rows = model.objects.filter(condition, order_id=OuterRef("id"))
    return Q(IsNull(Subquery(rows.values("order_id")[:1]), False))
