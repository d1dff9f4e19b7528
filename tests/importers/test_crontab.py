"""What the crontab reader writes. test_running.py runs it."""

import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from importers import saving

from .support import definitions_of, from_crontab, starts_of, todos_of

LIMITS = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 7)]


def only_workflow(text, **options):
    (workflow,) = definitions_of(from_crontab(text, **options), "workflow").values()
    return workflow


def random_field(chance, least, most, star):
    """Returns a field, and the numbers that it stands for."""
    first, last = sorted(chance.randint(least, most) for _ in range(2))
    step = chance.choice([2, 3, 5, 7, 20, 90])
    if chance.random() < star:
        return chance.choice([("*", range(least, most + 1)), (f"*/{step}", range(least, most + 1, step))])
    return chance.choice(
        [
            (f"{first:02}", [first]),
            (f"{first},{last}", [first, last]),
            (f"{first}-{last}", range(first, last + 1)),
            (f"{first}-{last}/{step}", range(first, last + 1, step)),
        ]
    )


def as_cron_would(fields, zone, year):
    """Goes through the year as the daemon does, with its rule for the hours that the clocks skip or repeat."""
    (minute, minutes), (hour, hours), (day, days), (_, months), (weekday, weekdays) = fields
    is_fixed = not minute.startswith("*") and not hour.startswith("*")

    def matches(wall):
        by_day = [wall.day in days, wall.isoweekday() in weekdays or wall.isoweekday() % 7 in weekdays]
        both_must = day.startswith("*") or weekday.startswith("*")
        return wall.hour in hours and wall.month in months and (all(by_day) if both_must else any(by_day))

    moment, end = (datetime(each, 1, 1, tzinfo=zone).astimezone(UTC) for each in (year, year + 1))
    starts, latest = [], datetime(year, 1, 1, tzinfo=UTC) - timedelta(hours=1)
    while moment < end:
        wall = moment.astimezone(zone).replace(tzinfo=UTC)
        if is_fixed and wall - latest > timedelta(hours=1) and matches(wall - timedelta(hours=1)):
            starts.append(moment)
        if matches(wall) and (wall > latest or not is_fixed):
            starts += [moment + timedelta(minutes=each) for each in minutes]
        moment, latest = moment + timedelta(hours=1), max(latest, wall)
    return sorted(set(starts))


@pytest.mark.parametrize("seed", range(12))
def test_a_year_of_starts_is_crons(seed):
    chance = random.Random(seed)
    fields = [random_field(chance, *each, star) for each, star in zip(LIMITS, (0.2, 0.3, 0.6, 0.7, 0.5), strict=True)]
    zone = chance.choice(["Europe/Berlin", "America/New_York"])
    imported = from_crontab(f"{' '.join(text for text, _ in fields)} work\n", zone)
    expected = as_cron_would(fields, ZoneInfo(zone), 2028)
    assert starts_of(imported, "work", date(2028, 1, 1), date(2028, 12, 31)) == expected


def test_comments_names_and_mail():
    imported = from_crontab(
        "# Edit this file to introduce tasks to be run by cron.\n# m h  dom mon dow   command\n"
        "MAILTO=ops@example.com\nCRON_TZ=Asia/Tokyo\n\n"
        "# Nightly\n#5 4 * * * ./old.sh\n# backup\n"
        "@daily cd /srv && nice -n 5 flock /tmp/b.lock ./backup.sh >> log 2>&1\n"
        'MAILTO=""\n0 5 * * mon-fri /usr/bin/python3 /opt/backup.py\n'
    )
    first, second = definitions_of(imported, "workflow").values()
    assert (first.name, first.description, second.name) == ("backup", "Nightly backup", "backup-2")
    assert imported.files[0].text.startswith("# 5 4 * * * ./old.sh\nworkflow: backup\n")
    assert (first.jobs["backup"].mail.to, second.jobs["backup"].mail.to) == (("ops@example.com",), ())
    assert (first.schedule[0].timezone, first.schedule[0].missed) == ("Asia/Tokyo", "skip")
    assert not imported.report.needs_a_person


def test_a_system_crontab_names_users():
    job = only_workflow("17 *\t* * *\twww-data    cd / && run-parts /etc/cron.hourly\n", system=True).jobs["run-parts"]
    assert (job.user, job.directory, job.run) == ("www-data", "~www-data", "cd / && run-parts /etc/cron.hourly")


@pytest.mark.parametrize(
    ("text", "todo"),
    [
        ("@reboot ./start.sh", "@reboot has no counterpart"),
        ("0 0 * * * root ./x", "import with --system"),
        ("0 0 * * sat-sun x", "runs backwards"),
        ("0 0 * * 5#2 x", "has no day of week 5#2"),
        ("0 0 31 2 * x", "would be refused"),
        ("CRON_TZ=Mars\n0 0 * * * x", "CRON_TZ is not followed"),
        ("a.b=1\n0 0 * * * x", "variable a.b is left out"),
        ("SHELL=/bin/sh -x; reboot\n0 0 * * * x", "SHELL must be the path"),
    ],
)
def test_what_could_run_differently_disables_the_workflow(text, todo):
    assert todo in " ".join(todos_of(from_crontab(text)))
    assert not only_workflow(text).enabled


@pytest.mark.parametrize("line", ["Jobs of web1", "0 0 * * x", "* * * * * * x", "@often x", 'A="a" b', "0 0 * * *"])
def test_a_line_that_cron_would_refuse_is_reported_and_the_others_are_imported(line):
    imported = from_crontab(f"@daily x\n{line}\n")
    assert ([each.place.line for each in imported.report.unread], len(imported.files)) == ([2], 1)


def test_passwords_become_secrets():
    imported = from_crontab("DB_PASSWORD=hunter22\n#@daily mysql -pformer99\n@daily mysqldump -phunter33 shop\n")
    env = imported.files[0].document.definition.jobs["mysqldump"].env
    assert (env["DB_PASSWORD"].name, env["SECRET_PASSWORD"].name) == ("DB_PASSWORD", "PASSWORD")
    written = "".join(saving.contents_of(imported).values())
    assert "hunter" not in written
    assert "former" not in written
