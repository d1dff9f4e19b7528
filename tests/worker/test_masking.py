"""A secret is masked however a program spells it, and wherever its output is cut."""

import base64
import html
import json
import re
import shlex
import subprocess
from itertools import pairwise
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestration.worker.jobs.masking import MASK, MaskingBuffer, mask_for

PASSWORD = "Zq7 p@ss/w+'rd\"\\&<é😀>~*?Xk9"
mask = mask_for((PASSWORD,), ())

ESCAPES = {
    "plain": str,
    "url": lambda text: quote(text, safe=""),
    "url path": quote,
    "url form": quote_plus,
    "url as JavaScript does": lambda text: quote(text, safe="!*'()"),
    "url as Java does": lambda text: quote_plus(text, safe="*").replace("~", "%7E"),
    "url in lower case": lambda text: re.sub("%..", lambda escape: escape[0].lower(), quote(text, safe="")),
    "url twice": lambda text: quote(quote_plus(text)),
    "json": lambda text: json.dumps(text)[1:-1],
    "json in UTF-8": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "json as PHP does": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "json as .NET does": lambda text: json.dumps(text)[1:-1].replace("<", "\\u003C").replace("+", "\\u002B"),
    "json twice": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "python": lambda text: repr(text)[1:-1],
    "python bytes": lambda text: repr(text.encode())[2:-1],
    "shell": lambda text: shlex.quote(text)[1:-1],
    "sql": lambda text: text.replace("'", "''"),
    "html": html.escape,
}
BASE64 = {
    "standard": lambda data: base64.b64encode(data).decode(),
    "url-safe": lambda data: base64.urlsafe_b64encode(data).decode().rstrip("="),
    "in a url": lambda data: quote(base64.b64encode(data), safe=""),
    "wrapped": lambda data: base64.encodebytes(data).decode(),
    "wrapped and indented": lambda data: base64.encodebytes(data).decode().replace("\n", "\r\n    "),
    "wrapped in json": lambda data: json.dumps(base64.encodebytes(data).decode()),
}


def masked_in_pieces(mask, text, cuts):
    done, buffer = "", MaskingBuffer(mask)
    for start, end in pairwise([0, *sorted(cuts), len(text)]):
        buffer.pending += text[start:end]
        done += buffer.take()
    return done + buffer.take_all()


def assert_same_wherever_cut(text):
    assert {masked_in_pieces(mask, text, [cut]) for cut in range(len(text))} == {mask(text)}
    assert masked_in_pieces(mask, text, range(len(text))) == mask(text)


@pytest.mark.parametrize("escape", ESCAPES)
def test_an_escaped_secret_is_masked(escape):
    text = f"login={ESCAPES[escape](PASSWORD)}, refused\n"
    assert mask(text) == f"login={MASK}, refused\n"
    assert_same_wherever_cut(text)


@pytest.mark.parametrize("encoding", BASE64)
@pytest.mark.parametrize("bytes_before", [0, 1, 2, 40, 54, 56])
def test_a_secret_in_base64_is_masked_at_any_offset(encoding, bytes_before):
    text = BASE64[encoding](bytes(bytes_before) + PASSWORD.encode() + bytes(5))
    # Zero bytes are the letter A. One character at either end is shared with them, and stays.
    assert re.fullmatch(r'"?A*.?\*{8}.?A+(=|%3D)*(\s*|\\n")', mask(text))
    assert_same_wherever_cut(text)


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("secret", [PASSWORD, "Zq7'tab\there'Xk9", "Zq7 first line\nsecond line's Xk9"])
def test_a_secret_that_bash_quotes_is_masked(secret, locale):
    script = 'copy=$PW; : "$PW" "user:$PW"; printf "%q\n" "$PW"; declare -p PW'
    output = subprocess.check_output(
        ["/bin/bash", "-xc", script], env={"PW": secret, "LC_ALL": locale}, stderr=subprocess.STDOUT, text=True
    )
    assert output.count("Zq7") == 6
    assert not re.search("Zq7|Xk9", mask_for((secret,), ())(output))


def test_colour_codes_inside_a_secret_are_kept_but_do_not_hide_it():
    red, reset = "\x1b[01;31m\x1b[K", "\x1b(B\x1b[m"
    text = f"{red}a{reset} {red}{PASSWORD[:5]}{reset}{PASSWORD[5:]} b\n"
    assert mask(text) == f"{red}a{reset} {red}{MASK}{reset} b\n"
    assert_same_wherever_cut(text)


def test_secrets_that_overlap_are_both_masked():
    assert mask_for(("abcdef", "defghi"), ())("abcdefghi abcdef") == f"{MASK} {MASK}"


def test_each_line_is_masked_and_a_short_secret_only_for_the_job_that_has_it():
    mask = mask_for(("first line\r\nsecond", ""), ("1234", "another-secret"))
    assert mask("second, first line; 1234 another-secret") == f"{MASK}, {MASK}; 1234 {MASK}"


def test_a_finished_line_is_not_held_back_for_its_last_letter():
    line = f"the end is {base64.b64encode(PASSWORD.encode()).decode()[0]}\n"
    assert mask.split("", line, len(line)) == (line, "")


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.text("ab/+ '\"\\%é~", min_size=1, max_size=8), st.sampled_from(list(ESCAPES)), st.sets(st.integers(0, 60)))
def test_any_secret_is_masked_in_any_escape(middle, escape, cuts):
    secret = f"Zq7/!{middle}Xk9"
    assert masked_in_pieces(mask_for((), (secret,)), f"({ESCAPES[escape](secret)})", cuts) == f"({MASK})"
