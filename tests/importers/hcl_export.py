"""Imports composer's text in this process, and makes up an export of any size in the shape of a real one."""

from pathlib import Path
from random import Random

from importers import Conversion, Source, finish, hcl

EXAMPLE = Path(__file__).parents[2] / "examples/import/composer.txt"
RUN_CYCLES = [
    'ON RUNCYCLE RULE1 "FREQ=DAILY;INTERVAL=1"\nAT {hour}00',
    'ON RUNCYCLE RULE1 "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;"\nEXCEPT RUNCYCLE CALENDAR2 HOLIDAYS\nAT {hour}30',
    'ON RUNCYCLE RULE1 VALIDFROM 07/18/2019 "FREQ=DAILY;INTERVAL=1;BYWORKDAY"\nAT {hour}15 UNTIL 0500 ONUNTIL CANC',
    'ON RUNCYCLE THIRD "FREQ=MONTHLY;INTERVAL=1;BYDAY=3TH;"\n( AT 1300 +2 DAYS UNTIL 2359 +2 DAYS )\n'
    'ON RUNCYCLE TENTH DESCRIPTION "10th of month" "FREQ=MONTHLY;INTERVAL=1;BYMONTHDAY=10" FDNEXT\n( AT {hour}00 )',
    "ON RUNCYCLE CALENDAR1 MONTHEND -1 WORKDAYS\nAT {hour}45 DEADLINE 0530",
    'ON RUNCYCLE RC1 "FREQ=WEEKLY;BYDAY=SA"\n( AT 0700 EVERY 0100 EVERYENDTIME 1800 )',
    "ON REQUEST",
]
JOB_KEYWORDS = [
    " NEEDS 1 APP0#DB",
    ' OPENS APP0#"^INBOX^/day.csv"',
    " AT 2300 +2 DAYS",
    " UNTIL 0400 +3 DAYS",
    " PRIORITY 30",
    " EVERY 0030",
    " DEADLINE 0500 +2 DAYS",
    " KEYJOB",
]


def from_hcl(text, timezone="UTC", **options):
    conversion = Conversion()
    hcl.read([Source("export", text)], conversion, timezone=timezone, **options)
    return finish(conversion)


def made_up_export(streams, jobs_each=10):
    """Half of the streams define their jobs inline, and the others in $JOBS."""
    rng, definitions, schedules = Random(1), [], []
    for number in range(streams):
        workstation, statements = f"APP{number % 20}", []
        for place in range(jobs_each):
            name = f"{workstation}#JOB{number}_{place}"
            definition = (
                f'{name}\n SCRIPTNAME "/opt/batch/run.sh {number} {place} ^INBOX^"\n STREAMLOGON batch\n'
                f' DESCRIPTION "Step {place}"\n TASKTYPE UNIX\n RECOVERY {rng.choice(["STOP", "STOP", "RERUN"])}'
            )
            definitions += [definition] * (number % 2)
            lines = [name if number % 2 else definition, *rng.sample(JOB_KEYWORDS, rng.random() < 0.3)]
            lines += [f" FOLLOWS JOB{number}_{rng.randrange(place)}"] if place else []
            statements.append("\n".join(lines))
        other = rng.randrange(number) if number else None
        follows = f"FOLLOWS APP{other % 20}#STREAM{other}.@\n" if other is not None and rng.random() < 0.5 else ""
        zone = " TIMEZONE America/New_York" * (number % 25 == 0)
        cycles = rng.choice(RUN_CYCLES).format(hour=rng.randrange(10, 24))
        body = "\n\n".join(statements)
        schedules.append(
            f"SCHEDULE {workstation}#STREAM{number}{zone}\n{cycles}\nCARRYFORWARD\n{follows}:\n{body}\nEND"
        )
    month_ends = " ".join(f"{month:02}/28/{year}" for year in range(2026, 2060) for month in range(1, 13))
    head = f'$CALENDAR\nHOLIDAYS 01/01/2027 12/24/2027\nMONTHEND {month_ends}\n$RESOURCE\nAPP0#DB 4\n$PARM\nINBOX "/in"'
    return "\n\n".join([head, "$JOBS", *definitions, *schedules]) + "\n"
