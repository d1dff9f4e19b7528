"""Text that cannot be read, and a quick fuzz run. FUZZ_SEEDS=5000 makes that a long one."""

import os
import re
from random import Random

import pytest

from importers import Source, Unreadable, saving
from importers.hcl.blocks import blocks_of
from importers.hcl.parsing import Parser

from .hcl_export import EXAMPLE, from_hcl
from .support import definitions_of

GOOD = 'SCHEDULE W#GOOD ON 02/03/2027\n:\nW#A DOCOMMAND "a"\nEND\n'
ODD_PHRASES = r"""
" | "" | ( | ) | : | , | << | >> | * | # | ^ | ^X^ | \ | @ | 0 | 0000 | 2400 | 9999 | +365 DAYS | -1 DAYS | 01/01/1970
12/31/2399 | 20270101 | /../..#/../X | W# | END | SCHEDULE | $JOBS | $PARM | ON | EXCEPT | EVERY 0001 | UNTIL 0600
JSUNTIL 0700 | LIMIT 0 | NOP | FDPREV | PREVIOUS | SCHEDTIME 1200 | VALIDTO 01/01/1970 | VALIDFROM 12/31/2399 | TZ EST
AFTER X | IF X | NEEDS 0 X | NEEDS 9999999 X | OPENS "" | OPENS "^X^"() | PROMPT "" | DOCOMMAND "" | FOLLOWS . | ABS
ON "FREQ=MONTHLY;BYWORKDAY=0" | ON "" | ON $RCG G | FOLLOWS APP1#PAYMENTS.PAY | FOLLOWS APP1#CLAIMS_DAILY.@ | AS X
EXCEPT EVERYDAY | STREAMLOGON "a b" | MAXDUR 0 | PRIORITY 0 | FOR 0 ATTEMPTS | REPEATEVERY 999900 | DEADLINE 0100 +365
"""
ODD_WORDS = [*re.split(r" \| |\n", ODD_PHRASES.strip()), "é" * 300, "9" * 5000, "\x1b", "\u2028"]


@pytest.mark.parametrize(
    ("bad", "line", "message"),
    [
        ("SCHEDULE W#BAD ON MO\nATT 0100\n:\nEND\n", 2, "W#BAD cannot be read: 'ATT' is not expected here"),
        ("SCHEDULE W#BAD\n:\nW#A\n", 3, "END is missing"),
        ('SCHEDULE W#BAD\n:\nW#A DOCOMMAND "a\nEND\n', 3, "closing quote"),
        ("SCHEDULE W#BAD\nAT 0175 :\nEND\n", 2, "0175 is not hours and minutes"),
        ("SCHEDULE W#BAD\nON 02/30/2027 :\nEND\n", 2, "02/30/2027 is not a date"),
        ("\nAWSBIA291I Total objects: 1\n", 2, "not composer's text"),
        ("$PARM\nPASSWORD hunter22\n", 2, "something is not expected here"),
        ("$JOBS\nW#BAD\n DOCOMMAND\n", 3, "W#BAD cannot be read"),
    ],
)
def test_a_fault_is_reported_with_its_line_and_leaves_the_rest_readable(bad, line, message):
    imported = from_hcl(bad + GOOD)
    (remark,) = imported.report.unread
    assert (remark.place.line, list(definitions_of(imported, "workflow"))) == (line, ["W/GOOD"])
    assert message in remark.message


def test_one_date_in_another_format_stops_the_import_since_the_others_may_be_misread():
    text = f"{GOOD}$CALENDAR\nC 24/12/2027"
    imported = from_hcl(text)
    assert (imported.files, "--date-format dmy" in imported.report.unread[0].message) == ([], True)
    (schedule,) = definitions_of(from_hcl(text, date_format="dmy"), "workflow")["W/GOOD"].schedule
    assert str(schedule.first_day) == "2027-03-02"


def test_no_name_leads_out_of_the_folder(tmp_path):
    text = "$CALENDAR\n/../../c 01/01/2027\n$RESOURCE\n/..#/../r 1\nSCHEDULE /../..#/../../s : END"
    saving.save(imported := from_hcl(text), tmp_path / "a/b/c/out", overwrite=False)
    assert len(imported.files) == 4
    assert all(path.is_relative_to(tmp_path / "a/b/c/out") for path in tmp_path.rglob("*") if path.is_file())


def test_no_keyword_that_can_be_read_gives_a_traceback():
    """Most damage stops at the grammar. This keeps only the changes that get past it."""
    for seed in range(int(os.environ.get("FUZZ_SEEDS", "25")) // 8):
        rng, lines = Random(seed), EXAMPLE.read_text().splitlines()
        for _ in range(30):
            place = rng.randrange(lines.index("$JOBS"), len(lines))
            changed = [*lines[:place], rng.choice(ODD_WORDS), *lines[place:]]
            lines = changed if is_readable("\n".join(changed)) else lines
        assert not from_hcl("\n".join(lines)).report.unread, f"seed {seed}"


def is_readable(text):
    try:
        return [Parser("mdy").definitions_in(block) for block in blocks_of(Source("export", text))]
    except Unreadable:
        return False


def test_no_damage_to_an_export_gives_a_traceback():
    words = re.findall(r'"[^"]*"|\S+|\n', EXAMPLE.read_text())
    for seed in range(int(os.environ.get("FUZZ_SEEDS", "25"))):
        rng, damaged = Random(seed), list(words)
        for _ in range(rng.randint(1, 8)):
            place = rng.randrange(len(damaged))
            damaged[place : place + rng.randint(0, 2)] = rng.choice([[], [rng.choice(words)], [rng.choice(ODD_WORDS)]])
            damaged.insert(rng.choice([at for at, word in enumerate(damaged) if word == "\n"]), rng.choice(ODD_WORDS))
        imported = from_hcl(" ".join(damaged).replace("\n ", "\n"))
        assert imported.files or imported.report.unread, f"seed {seed}"
