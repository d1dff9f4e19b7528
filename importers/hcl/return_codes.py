"""Works out which return codes fulfil a condition such as (RC=3) OR ((RC>=5) AND (RC<10))."""

import operator
from functools import cache, lru_cache

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

ALL_CODES = frozenset(range(256))
_GRAMMAR = r"""
?start: all_of | start "or"i all_of -> either
?all_of: test | all_of "and"i test -> both
?test: "rc"i COMPARISON NUMBER -> comparison | "not"i test -> opposite | "(" start ")"
COMPARISON: /<=|>=|<>|!=|==?|<|>/
NUMBER: /[+-]?[0-9]{1,10}/
%ignore /\s+/
"""
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISONS |= {"=": operator.eq, "==": operator.eq, "!=": operator.ne, "<>": operator.ne}


@v_args(inline=True)
class _Codes(Transformer[Token, frozenset[int]]):
    def comparison(self, sign: Token, number: Token) -> frozenset[int]:
        return frozenset(code for code in ALL_CODES if _COMPARISONS[sign](code, int(number)))

    def either(self, left: frozenset[int], right: frozenset[int]) -> frozenset[int]:
        return left | right

    def both(self, left: frozenset[int], right: frozenset[int]) -> frozenset[int]:
        return left & right

    def opposite(self, codes: frozenset[int]) -> frozenset[int]:
        return ALL_CODES - codes


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Codes())


@lru_cache(maxsize=1024)
def codes_for(condition: str) -> frozenset[int] | None:
    """Returns None if the condition is about something else than the return code, such as the job's output."""
    try:
        codes: object = _parser().parse(condition)
    except UnexpectedInput:
        return None
    assert isinstance(codes, frozenset)
    return codes
