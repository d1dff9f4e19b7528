import pytest

from orchestration.language import ExpressionError, evaluate, fill, parse_addresses, parse_duration, show_duration

VALUES = {"region": "emea", "size": " 12 ", "from": "x", "try_count": 2, "max_tries": "", "js7MaxTries": 3}


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("try_count > 1", True),
        ("$try_count == 002 AND ${region} != 'emea'", False),
        ("not (region in ['us', \"apac\"]) or undefined == ''", True),
        ("try_count not in (1, -2)", True),
        ("'me' in region", True),
        ("1 < int(size) <= 11", False),
        ("from == 'x'\n  and True", True),
        ("'$region \\d' == \"$region \\d\"", True),
        ("try_count == max_tries", False),
        ("max_tries == '' and js7MaxTries != ''", True),
    ],
)
def test_conditions(condition, holds):
    assert evaluate(condition, VALUES) is holds


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("size == 12", "use int()"),
        ("size in [12]", "use int()"),
        ("try_count < max_tries", "use int()"),
        ("try_count in region", "looks for text in text"),
        ("int(region) > 1", "'emea' is not a whole number"),
        ("return_code == 0", "return_code has no value here"),
        ("region", "must compare something"),
        ("region == true", "in quotes"),
        ("region == -true", "in quotes"),
        ("region == 'emea", "never closed"),
        ("try_count >", "not a complete condition"),
        ("try_count > 1 && size == ''", "did you mean and?"),
        ("9 ** 9 ** 9 > 1", "'*' has no meaning"),
        ("region.upper() == ''", "'.' has no meaning"),
        ("len(region) > 1", "the only function is int()"),
        ("region[0] == 'e'", "can be compared"),
        ("(" * 400 + ")" * 400, "not a complete condition"),
        ("1 == 1 or " * 200, "at most 1,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_conditions_that_cannot_be_evaluated(condition, words):
    with pytest.raises(ExpressionError) as raised:
        evaluate(condition, VALUES)
    assert words in str(raised.value)


def test_fill():
    assert fill("$a/${n}th $$a [$none] 5$", {"a": "$n", "n": 4}) == "$n/4th $a [] 5$"


@pytest.mark.parametrize(
    ("text", "seconds", "shown"),
    [
        ("250ms", 0.25, "250ms"),
        ("90", 90, "1m30s"),
        ("1H 30m", 5400, "1h30m"),
        ("1.5d", 129600, "1d12h"),
        ("0", 0, "0s"),
    ],
)
def test_durations(text, seconds, shown):
    assert (parse_duration(text), show_duration(seconds), parse_duration(shown)) == (seconds, shown, seconds)


@pytest.mark.parametrize("text", ["", "-1s", "1h30", "10:30", "1w", "nan", "1e9", "٣s"])
def test_a_bad_duration_is_refused(text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    "text",
    [
        "a@example.com, b@example.com,",
        " a@example.com;b@example.com\r\nA@Example.com",
        "a@example.com\tb@example.com",
        'Night Shift <a@example.com>; "Desk, Büro" <b@example.com>',
        "a@example.com Night Shift <b@example.com>",
    ],
)
def test_addresses(text):
    assert parse_addresses(text) == ("a@example.com", "b@example.com")


@pytest.mark.parametrize("bad", ["ops", "ops@", "a@b@example.com", "a..b@example.com", "ü@example.com", "Bcc:x@y"])
def test_a_bad_address_is_named(bad):
    with pytest.raises(ValueError, match=f"'{bad}' is not a mail address"):
        parse_addresses(f"a@example.com, {bad}")
