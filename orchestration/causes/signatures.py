"""Masks what differs between failures with one cause: counts, times, addresses, ids and file names.

Each expression can begin a match only at the start of a word, and never goes back far, so the work is linear.
Signatures are stored in error entries and restart rules, so the signature of a given text must never change.
"""

import re
from collections.abc import Sequence
from hashlib import blake2b
from itertools import count

from .lines import MAX_LENGTH

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_DAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}"
_BETWEEN = r"""\s,;()\[\]{}<>"'`=|‘’“”"""  # These characters separate words.
_PARTS = re.compile(
    rf"""(?<![^{_BETWEEN}])(?:
      (?P<code>  # A number that names the cause is kept.
          (?i:http(?:/[\d.]{{1,3}})?|(?:status|error|exit|return)?_?code|status|errno|winerror|sqlstate|sqlcode
              |signal|exit|rc|msg|hresult|error(?=\ [-\d]))
          ["']?[:=]?\ ?[("'\[]?(?:0x[0-9A-Fa-f]{{8}}|\d\d[0-9A-Z]{{3}}|-?\d{{1,5}})(?![\w/-]|[.:,]\d)
        | (?i:\w{{0,30}}error|returned|response):?\ \d{{3}}(?![\w/-]|[.:,]\d|\ [a-z])
        | curl:\ \(\d{{1,3}}\)
        | (?:(?:ORA|TNS|PLS|SP2|RMAN|ERR|ERROR)[-_]?\d{{1,5}}|E\d{{2,4}}|[A-Z]{{3,6}}\d{{3,5}}[ENW])(?![\w.-])
      )
    | (?P<lead>  # These words are followed by refused data or by a host's name, which is masked.
          (?:string|float|directory|base\ \d\d?|type\ [a-z]{{1,12}}):\ (?=["'])
        | [Hh]ost(?::\ |=|\ name\ ) | to\ host\ (?=\S{{1,100}}\ port)
      )(?:'[^']{{0,200}}'|"[^"]{{0,200}}"|[\w.-]++)
    | (?P<date>(?:{_DAY},?\ )?(?:\d\d?[\ -])?{_MONTH}(?=[\ -]\d) | (?<=\d\ )(?:[AP]M|UTC|GMT|[A-Z]{{1,3}}[SD]T|CET)\b)
    | (?P<word>[a-z+]{{2,20}}://[^\s"'<>)\]]*+ | [^{_BETWEEN}\d./\\@]*+[\d./\\@][^{_BETWEEN}]*+)
    )""",
    re.VERBOSE,
)
# These words have dots, slashes or digits, but are names of classes or technical terms.
_KEPT = re.compile(
    r"(?:[a-z_]\w*+\.)*+[A-Z][a-z]\w*+(?:(?<=Error)|(?<=Exception))|(?:[a-z_]\w*+\.)++[A-Z][a-z][A-Za-z$]++"
    r"|[A-Za-z]++/[A-Za-z]++|(?i:utf-?\d\d?|latin-?1|sha-?\d+|md5|s3|ec2|ipv[46]|(?:u?int|float|base)\d\d|x509|e\.g)"
)
_ADDRESS = re.compile(r"[/\\@]|\.(?:com|org|net|io|gov|edu|local|internal|invalid|test|example|corp|lan|cloud)$|:\d+$")
_FILE = re.compile(r"(.+)(\.(?i:(?!id$)[a-z][a-z0-9]{1,2}|jsonl?|xlsx|docx|ya?ml|html|parquet|avro|edifact|part|dump))")
_HEX = re.compile(r"(?=.*\d)[0-9a-fA-F:.+TZx-]{6,}")
_NUMBERED = re.compile(r"(?<![^\W_])(?:(?![a-f]*+\d)([a-z]{3,}+)\d++(?![^\W_])|[^\W\d_]*+\d[^\W_]*+)")
_STARS = re.compile(r"(?:(?<!\S)[-+])?\*(?:(?:[-+.:_/]|,? |,)\*)*")
_INCIDENTAL = re.compile(
    r"(?P<unit>\* (?:[kKMGT]i?B|m?s|(?:milli)?seconds?|bytes?)\b)|(?P<noun>\* [a-z]++)|(?<![\w*.-])[\w*-]++\.[\w*.-]++"
)


def pattern_of(text: str) -> str:
    """Returns the text with its variable parts masked, such as `Connection refused by * for order_*.xml`."""
    return _STARS.sub("*", _PARTS.sub(_mask, _single_spaced(text)))


def common_to(texts: Sequence[str]) -> str:
    """Returns the first text, with only those variable parts masked in which the texts differ."""
    first, *others = map(_single_spaced, dict.fromkeys(texts))
    shared = set(enumerate(part[0] for part in _PARTS.finditer(first)))
    for other in others:
        if shared:
            shared.intersection_update(enumerate(part[0] for part in _PARTS.finditer(other)))
    places = count()
    return _STARS.sub(
        "*", _PARTS.sub(lambda part: part[0] if (next(places), part[0]) in shared else _mask(part), first)
    )


def signature_of(workflow: str, job: str, phase: str, return_code: int | None, text: str) -> str:
    """Returns the same 16 hex digits for all of a job's failures that have one cause."""
    key = "\0".join((workflow, job, phase, str(return_code), normalized(text)))
    return blake2b(key.encode(errors="replace"), digest_size=8).hexdigest()


def normalized(text: str) -> str:
    """Returns what a signature takes from the text."""
    return _STARS.sub("*", _INCIDENTAL.sub(_mask_incidental, pattern_of(text)))


def _single_spaced(text: str) -> str:
    return " ".join(text[:MAX_LENGTH].split())


def _mask(part: re.Match[str]) -> str:
    match part.lastgroup:
        case "code":
            return part[0]
        case "lead":
            return f"{part['lead']}*"
        case "date":
            return "*"
    word = part[0].rstrip(".:!?")
    return _mask_word(word) + part[0][len(word) :]


def _mask_word(word: str) -> str:
    if word.isdigit():
        return "*"
    if _KEPT.fullmatch(word):
        return word
    if _ADDRESS.search(word) or _HEX.fullmatch(word):
        return "*"
    if file := _FILE.fullmatch(word):
        stem = _mask_numbers(file[1])
        return (stem if "*" in stem else "*") + file[2]
    return _mask_numbers(word)


def _mask_numbers(word: str) -> str:
    return _NUMBERED.sub(lambda part: f"{part[1] or ''}*", word)


def _mask_incidental(part: re.Match[str]) -> str:
    """A pattern keeps a file's stem, units and plurals, to be readable. None of them tells causes apart."""
    if part["noun"]:
        return part[0].removesuffix("s")
    return "*" if part["unit"] or ("*" in part[0] and _FILE.fullmatch(part[0].rstrip("."))) else part[0]
