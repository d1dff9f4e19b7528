"""What a search text means for orders and errors.

Letter case does not matter, and `*` stands for any characters. Plain text is found wherever it occurs. `name=value`
is found only whole, so that `batch=2` does not take `batch=20`.
"""

import re
from functools import cached_property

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
_ASSIGNMENT = re.compile(r"(?P<name>[A-Za-z_][A-Za-z0-9_]*)\s*=\s*(?P<value>.*)")
# This matches any characters up to the end of a JSON string.
_WITHIN_JSON_STRING = r'(?:[^"\\]|\\.)*'
# A value goes on if a letter or digit follows, also behind punctuation as in `2.5` or `2-eu`.
_VALUE_ENDS = r"(?!\w|[-.,:/]\w)"


class OrderSearch:
    """One text that orders are searched for. A request may page and count with it, and asks the indexes once."""

    def __init__(self, text: str) -> None:
        self._text = without_reserved(text)
        self._pieces = _pieces(self._text)
        self._in_variables = [_pieces(_as_json(self._text))]
        if assignment := _ASSIGNMENT.fullmatch(self._text):
            self._in_variables.append(_pieces(f'"{assignment["name"]}":"{_as_json(assignment["value"])}"'))
        self.condition = _order_matches(self._text)

    def candidates(self, cursor: int | None, count: int) -> Page[int]:
        known = self._newest_candidates
        if cursor is None or known.next is None or known.next < cursor:
            return Page([id for id in known.items if cursor is None or id < cursor], known.next)
        return self._look_up(cursor, max(count, CANDIDATES_AT_FIRST))

    @cached_property
    def _newest_candidates(self) -> Page[int]:
        return self._look_up(None, CANDIDATES_AT_FIRST)

    def _look_up(self, cursor: int | None, count: int) -> Page[int]:
        sharing = Variables.objects.filter(_has_shared_set(_in_variables(self._text)))
        sharing = sharing.alias(number=F("order_id") + 0).filter(number__lt=cursor or LARGEST_ID).order_by("-number")
        answers = [
            text_index.newest_orders(text_index.VARIABLES, self._in_variables, cursor, count),
            text_index.newest_orders(text_index.KEYS, [self._pieces], cursor, count),
            text_index.newest_orders(text_index.ERRORS, [self._pieces], cursor, count),
            list(sharing.values_list("order_id", flat=True)[:count]),
        ]
        # Beyond the end of an answer that was cut short, the others alone would miss some orders.
        end = max((ids[-1] for ids in answers if len(ids) == count), default=0)
        found = {id_in(self._text) or 0}.union(*answers)
        return Page(sorted((id for id in found if end <= id < (cursor or LARGEST_ID)), reverse=True), end or None)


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
