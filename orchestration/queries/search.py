"""What a search text means for orders and errors.

Letter case does not matter, and `*` stands for any characters. Plain text is found wherever it occurs. `name=value`
is found only whole, so that `batch=2` does not take `batch=20`.
"""

import re

import msgspec
from django.db.models import OuterRef, Q, Subquery
from django.db.models.lookups import IsNull

from orchestration.engine.states import OrderState
from orchestration.hidden_text import without_reserved
from orchestration.models import ErrorEntry, Variables
from orchestration.models.orders import SharedVariables

from .filters import any_case, containing, containing_glob, id_in, is_glob

_ASSIGNMENT = re.compile(r"(?P<name>[A-Za-z_][A-Za-z0-9_]*)\s*=\s*(?P<value>.*)")
# This matches any characters up to the end of a JSON string.
_WITHIN_JSON_STRING = r'(?:[^"\\]|\\.)*'
# A value goes on if a letter or digit follows, also behind punctuation as in `2.5` or `2-eu`.
_VALUE_ENDS = r"(?!\w|[-.,:/]\w)"


def order_matches(text: str) -> Q:
    """Matches an order by its id, its key, its variables or its entries on the error list."""
    text = without_reserved(text)
    in_text = text_contains("text", text, stored_as_json=True)
    inherited = Q()
    if assignment := _ASSIGNMENT.fullmatch(text):
        # Variables are stored as one compact JSON object, in which `name=value` reads `"name":"value"`.
        name = f'"{assignment["name"]}":'
        in_text |= containing_glob("text", f'{name}"{_as_json(assignment["value"])}"', _WITHIN_JSON_STRING)
        # An order's own value replaces the one that it shares.
        inherited = ~containing("text", name)
    # The children of a large fan-out share most of their variables, and each shared set is searched only once.
    in_variables = in_text | Q(inherited, shared__isnull=False) & Q(shared__in=SharedVariables.objects.filter(in_text))
    in_errors = Q(state=OrderState.FAILED.value) & _has_row(ErrorEntry, text_contains("text", text))
    return _has_row(Variables, in_variables) | in_errors | text_contains("key", text) | Q(id=id_in(text) or 0)


def text_contains(column: str, text: str, stored_as_json: bool = False) -> Q:
    stored = _as_json(text) if stored_as_json else text
    if is_glob(text) or not _ASSIGNMENT.fullmatch(text):
        return containing_glob(column, stored, _WITHIN_JSON_STRING if stored_as_json else ".*")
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
