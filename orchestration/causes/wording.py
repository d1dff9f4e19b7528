"""Judges by its words alone how much one line looks like the cause of a failure."""

import re
from enum import Enum
from functools import lru_cache


class Kind(Enum):
    REASON = "says why something failed"  # cp: cannot stat 'a': No such file or directory
    FAILURE = "says what failed, but not why"  # Unable to load the certificate
    SUSPECT = "has a word that errors often have"  # the table is empty
    PLAIN = "has no sign of an error"  # sending order_7.xml
    WARNING = "is logged as a warning, or announces another try"  # WARN: connection refused, retrying
    SUMMARY = "would be the same for any cause"  # command terminated with exit code 1
    REMARK = "is advice, a detail or a log line of a low level"  # Try 'cp --help' for more information.


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ERROR_LABELS = _words("error err fatal panic panicked exception critical severe crit fault")
_FAILURE_WORDS = _words(
    "fail fails failed failure failures failing cannot can't couldn't unable errors problem abort aborted aborting"
    " unsuccessful died"
)
_SUSPECT_WORDS = _words(
    "no not isn't doesn't didn't wasn't invalid missing unknown bad wrong illegal empty full down locked duplicate"
    " unexpected unexpectedly expected required requires must incorrect malformed corrupt corrupted damaged truncated"
    " mismatch mismatched incompatible unsupported unrecognized unrecognised unresolved undeclared conflict rejected"
    " exceeded exceeds insufficient timeout busy broken lost killed already too"
)
_REASON_WORDS = _words(
    "refused denied forbidden unauthorized unreachable unavailable expired deadlock violates violation undefined"
    " unbound overflow segmentation"
)
_REASON_PHRASES = re.compile(
    r"\b(?:no such|no valid|not (?:be )?found|not exist|no space|timed out|out of (?:memory|range)"
    r"|reset by peer|broken pipe|by zero|not permitted|not allowed|read-only file|syntax error"
    r"|(?:cannot|can't|couldn't) (?:find|locate|resolve))\b"
)
# A line that has no other words than these and the labels above tells nothing about the cause.
_EMPTY_WORDS = _words(
    "a an the this that there it is are was were has have had been be to of in on at by for from with and or but due"
    " not no could did some one more all any out now above below previous earlier following during while after see"
    " check log logs output details detail info information message exit exits exited exiting quitting terminated"
    " terminating stop stopped stopping halted ended finished finish completed complete done returned return non-zero"
    " nonzero code status rc signal command process child subprocess job task step script program run running build"
    " execution compilation test tests summary result occurred occured encountered found detected generated total"
    " warning warnings passed skipped success successfully recoverable something went wrong unknown system line time"
    " s ms seconds giving up back rolled rolling clean cleaning cleaned cleanup clean-up removing removed temporary"
    " temp files closing closed connection lost shutting shutdown down caused"
)
_NOT_TELLING = _EMPTY_WORDS | _ERROR_LABELS | _FAILURE_WORDS

# A word that is part of a path or an identifier, as in error.log or invalid_rows, does not count.
_WORD = re.compile(r"(?<![\w/.\\=-])[a-z]++(?:['-][a-z]++)*+(?![\w/\\=]|\.\w)")
_ANY_WORD = re.compile(r"(?<![\w/.\\-])[^\W\d][\w'-]*+(?![/\\]|\.\w)")
_NOTHING_FAILED = re.compile(r"\b(?:0|no|without) (?:errors?|fail\w*+)|\b(?:errors?|fail\w*+)[:=] ?0\b(?![.:x])")
_UNKNOWN_ERROR = re.compile(r"\bunknown (?:\w++ )?error\b")
_EXCEPTION = re.compile(r"(?<![\w/])[A-Z]\w++(?:(?<=Error)|(?<=Exception))(?::\s|$| \()")
_ERROR_CODE = re.compile(r"\b(?:(?:ORA|TNS|PLS|RMAN)-\d{4}|SQLSTATE|Errno \d|HTTP(?:/[\d.]{1,3})? [45]\d\d\b)")
_PROGRAM = re.compile(r"\s*+(?:[\w./-]++(?:\[\d++\])?: |npm )")
_LEVEL = re.compile(
    r"\b(?:(?P<low>INFO|DEBUG|TRACE|NOTICE)|(?P<warning>WARN(?:ING)?|\w*Warning(?=:))|ERROR|FATAL|CRITICAL|SEVERE)\b"
    r"|(?i:(?:^|[\[=\"]|: |npm )(?:(?P<low_too>info|debug|notice)|(?P<warning_too>warn(?:ing)?)|error|fatal)[]:\" ])"
)
_GOES_ON = re.compile(r"\b(?:retrying|will retry|trying again|ignored|ignoring|falling back|deprecated)\b")
_ADVICE = re.compile(
    r"(?:^\W*+|^\w++: |\] )(?:please|try|see|hint|help|note|tip|usage|detail|context|query|statement"
    r"|location|if you|to [a-z]++ \w++|for more|re-?run|run with"
    r"|make sure|did you mean|is the server|you (?:can|may|might)|background on|sql:|parameters:)(?![\w/.-])"
    r"|--help|\blog of this run\b"
)
# These report how another program ended, which has usually printed its own reason before.
_EXIT_REPORT = re.compile(r"\bexit(?:ed)?(?: with)? (?:exit )?(?:code|status)\b|\] error \d++$|\(code \d++\) at ")
_ERROR_COUNT = re.compile(r"(?<!\S)(?<!line )\d{1,2} (?:previous )?errors?\b(?!:)")
_CLEAN_UP = re.compile(r"\bclean(?:ing|ed)?[ -]?up\b|^(?:rm|rmdir|kill|umount): |: kill: ")


@lru_cache(maxsize=4096)  # The runs of a burst print mostly the same lines.
def kind_of(text: str) -> Kind:
    lower = _NOTHING_FAILED.sub("", text.lower()).replace("could not", "couldn't")
    lower = _UNKNOWN_ERROR.sub("failure", lower)
    if level := _LEVEL.search(text, 0, 100):
        if level["low"] or level["low_too"]:
            return Kind.REMARK
        if level["warning"] or level["warning_too"]:
            return Kind.WARNING
    if _EXCEPTION.search(text):
        is_wrapper = _EXIT_REPORT.search(lower) or _GOES_ON.search(lower)
        return Kind.FAILURE if is_wrapper else Kind.REASON
    if _ADVICE.search(lower):
        return Kind.REMARK
    if _GOES_ON.search(lower):
        return Kind.WARNING
    kind = _kind_by_words(text, lower)
    if kind is Kind.REASON and _CLEAN_UP.search(lower):
        return Kind.FAILURE
    return kind


def has_error_label(text: str) -> bool:
    """Returns whether the line calls itself an error, as `fatal: ...` and `KeyError: ...` do."""
    is_labelled = not _ERROR_LABELS.isdisjoint(_WORD.findall(text.lower()))
    return is_labelled or bool(_EXCEPTION.search(text) or _ERROR_CODE.search(text))


def _kind_by_words(text: str, lower: str) -> Kind:
    words = set(_WORD.findall(lower))
    if words & _REASON_WORDS or _REASON_PHRASES.search(lower) or _ERROR_CODE.search(text):
        return Kind.REASON
    if _is_summary(lower):
        return Kind.SUMMARY
    if _ERROR_COUNT.search(lower):
        return Kind.FAILURE
    is_labelled, says_failed = words & _ERROR_LABELS, words & _FAILURE_WORDS
    if words & _SUSPECT_WORDS:
        return Kind.REASON if is_labelled or says_failed else Kind.SUSPECT
    if says_failed:
        return Kind.FAILURE
    return Kind.REASON if is_labelled else Kind.PLAIN


def _is_summary(lower: str) -> bool:
    program = _PROGRAM.match(lower)
    message = lower[program.end() :] if program else lower
    return bool(_EXIT_REPORT.search(lower)) or _NOT_TELLING.issuperset(_ANY_WORD.findall(message))
