"""Finds the passwords in a source. Definitions get secrets in their place, and nothing that is written shows them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .names import UniqueNames, shell_name
from .shell_quoting import Quoting, quoting_of
from .sources import Place

MASK = "***"
_SHORTEST_MASKED_ANYWHERE = 4  # A shorter value is masked only where it stands as a password.
_SECRET_WORD = r"(?:password|passwd|passphrase|secret|token|(?:api|access|secret|private)[_-]?key)"
_END_OF_SECRET_NAME = rf"(?:(?i:{_SECRET_WORD}|(?<![a-z0-9])(?:pass|pw)|(?<=\w)pwd)|(?<=[a-z])Pass)[_-]?[0-9]*"
_SECRET_NAME = rf"(?P<name>[\w-]{{0,100}}?{_END_OF_SECRET_NAME})"
_VALUE = r"""(?:'(?P<single>[^'\n]++)'|"(?P<double>[^"\n]++)"|(?P<bare>(?:[^\s'"`;&|<>()\\]|\\.)++))"""
_SAME_COMMAND = r"[^\n;|&]{0,300}?"
_BARE = r"(?P<bare>[^\s'\"`;&|<>()\\@/]++)"
# Each of these finds a password by what stands around it.
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        rf"(?<![\w$-]){_SECRET_NAME}={_VALUE}",
        rf'"{_SECRET_NAME}" ?: ?"(?P<double>(?:[^"\\\n]|\\.)++)"',
        rf"(?<!\S)--(?P<name>(?:[a-z]+-)?(?:password|passwd|passphrase|token|secret|api-key)) +(?!-){_VALUE}",
        rf"\b(?:mysql|mariadb)[\w-]*+ {_SAME_COMMAND}(?<= )-p{_VALUE}",
        rf"\bsshpass +-p *{_VALUE}",
        rf"\b(?:sqlcmd|bcp|isql) {_SAME_COMMAND}(?<= )-P *{_VALUE}",
        rf"\bredis-cli {_SAME_COMMAND}(?<= )-a +{_VALUE}",
        rf"\bcurl {_SAME_COMMAND}(?<= )(?:-u *|--user[ =])['\"]?[^\s:'\"]++:(?P<bare>[^\s'\"`;&|<>()\\]++)",
        rf"\b(?:sqlplus|expdp|impdp|sqlldr|rman target)(?: +-\w+)* +['\"]?(?:userid=)?\w++/{_BARE}",
        rf"://[^\s:/@'\"]++:{_BARE}@",
        r"(?i)\bAuthorization: *(?:Bearer|Basic|token) +(?P<bare>[\w.~+/=-]++)",
    )
]
_EXPANSION = re.compile(r"\$[\w{(]|`|^\$$")
_NO_PASSWORD = re.compile(r"(?i)[0-9]{0,2}|true|false|yes|no")  # PASS=0 is a counter, and USE_TOKEN=no a switch.
_HINT = re.compile(r"(?i)pass|pw|secret|token|key|mysql|maria|sql|bcp|redis|curl|pdp|rman|://|authorization")


def is_secret_name(name: str) -> bool:
    """Whether a variable with this name holds a password, as DB_PASSWORD does and PASSWORD_FILE does not."""
    return bool(re.search(f"{_END_OF_SECRET_NAME}$", name))


def holds_password(name: str, value: str) -> bool:
    """Whether a variable's value must become a secret, for its name or because it is like a URL with a password."""
    return not _NO_PASSWORD.fullmatch(value) and (is_secret_name(name) or any(_find(value)))


@dataclass(frozen=True)
class _Found:
    start: int
    end: int
    name: str


def _find(text: str) -> Iterator[_Found]:
    """Yields the passwords from first to last. No two overlap."""
    if not _HINT.search(text):
        return
    matches = (match for pattern in _PATTERNS for match in pattern.finditer(text))
    found = [_Found(*each.span(each.lastgroup or 0), each.groupdict().get("name", "password")) for each in matches]
    position = 0
    for each in sorted(found, key=lambda each: each.start):
        if each.start >= position and not _NO_PASSWORD.fullmatch(text, each.start, each.end):
            position = each.end
            yield each


@dataclass(frozen=True)
class HiddenScript:
    script: str
    env: dict[str, dict[str, str]]  # Add these to the job's `env`.
    is_exact: bool  # If not, a password stood where the shell may not fill in a variable, and a person must look.


class Secrets:
    """The secrets of one import. The same value under the same name is one secret."""

    def __init__(self) -> None:
        self.places: dict[str, Place] = {}  # The report says where to find each secret's value.
        self._names: dict[tuple[str, str], str] = {}
        self._unique = UniqueNames(joint="_")

    def add(self, name: str, value: str, place: Place) -> dict[str, str]:
        """Returns what stands for the value in a job's `env`."""
        key = shell_name(name).upper(), value
        if key not in self._names:
            self._names[key] = self._unique.take(key[0])
            self.places[self._names[key]] = place
        return {"secret": self._names[key]}

    def hide_in_script(self, script: str, place: Place) -> HiddenScript:
        """Replaces each password in a shell script by a variable that holds it."""
        found = list(_find(script))
        quoting = quoting_of(script) if found else []
        parts, env, position, is_exact = [], {}, 0, True
        for each in found:
            value, how = script[each.start : each.end], quoting[each.start]
            if how is Quoting.COMMENT:
                replacement = MASK
            elif _is_worked_out(value, how, before=script[each.start - 1]):
                continue
            else:
                secret = self.add(each.name.lstrip("-"), _unescaped(value, how), place)
                variable = f"SECRET_{secret['secret']}"
                env[variable] = secret
                replacement = how.expansion_of(variable)
                is_exact &= how is not Quoting.UNKNOWN and set(quoting[each.start : each.end]) == {how}
            parts += [script[position : each.start], replacement]
            position = each.end
        return HiddenScript("".join([*parts, script[position:]]), env, is_exact)

    def masker(self) -> "Masker":
        return Masker({value for _, value in self._names})


def _is_worked_out(value: str, how: Quoting, before: str) -> bool:
    """Whether a shell gets the password from elsewhere. Within single quotes, that is another shell, as after ssh."""
    if how is Quoting.SINGLE:
        return before != "'" and bool(re.fullmatch(r"\$\{?\w+\}?", value))
    return bool(_EXPANSION.search(re.sub(r"\\.", "", value)))


def _unescaped(value: str, how: Quoting) -> str:
    return value if how is Quoting.SINGLE else re.sub(r"\\(.)" if how is Quoting.NONE else r'\\([$`"\\])', r"\1", value)


class Masker:
    """Masks passwords in comments, remarks and excerpts: the known ones anywhere, and others by their look."""

    def __init__(self, values: set[str]) -> None:
        known = sorted((each for each in values if len(each) >= _SHORTEST_MASKED_ANYWHERE), key=len, reverse=True)
        self._known = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, known))})(?![^\W_])") if known else None

    def __call__(self, text: str) -> str:
        return self._known.sub(MASK, masked(text)) if self._known else masked(text)


def masked(text: str) -> str:
    """Masks what stands in the place of a password."""
    parts, position = [], 0
    for each in _find(text):
        if not text.startswith("$", each.start):
            parts += [text[position : each.start], MASK]
            position = each.end
    return "".join([*parts, text[position:]])
