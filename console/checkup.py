"""What `orchmon doctor` looks at."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal
from urllib.parse import urlsplit

import redis
from django.conf import settings
from django.db import Error, connection
from django.utils import timezone

from notifications.mail import check_server
from notifications.models import Destination
from orchestration.db import sql, time
from orchestration.models import QueuedRun, Workstation
from orchestration.principal import Role
from orchestration.refusals import Refusal

from . import schema
from .models import User

LITTLE_SPACE = 500 * 2**20
PATIENCE = 3
WORST_DRIFT = timedelta(seconds=5)


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "note", "FAULT"]
    subject: str
    text: str
    advice: str = ""


def findings() -> Iterator[Finding]:
    try:
        applied = schema.applied()
    except (Error, OSError) as error:
        applied = set()
        advice = "Check that the server runs and the database exists, and ORCHMON_DATABASE_URL."
        yield Finding("FAULT", "database", schema.outage(error), advice)
    else:
        yield _database()
        yield _migrations(applied)
    yield _broker()
    yield _mail()
    if applied == schema.shipped():
        yield from _workers()
        yield from _deliveries()
        yield _admins()


def _database() -> Finding:
    if connection.vendor == "sqlite":
        if (free := shutil.disk_usage(connection.settings_dict["NAME"]).free) < LITTLE_SPACE:
            advice = "Make room, or keep less history: orchmon purge --days 30"
            return Finding("FAULT", "database", f"{schema.location()} has only {free // 2**20} MB left.", advice)
    elif (drift := abs(time.now(exact=True) - timezone.now())) > WORST_DRIFT:
        text = f"The clocks of this machine and of {schema.location()} differ by {drift.total_seconds():.0f} s."
        return Finding("note", "database", text, "Schedules follow the database's clock. Set up NTP on both.")
    return Finding("ok", "database", schema.location())


def _migrations(applied: schema.Migrations) -> Finding:
    if applied - schema.shipped():
        return Finding("FAULT", "migrations", "The tables are from a newer release.", "Upgrade this installation.")
    if behind := schema.shipped() - applied:
        return Finding("FAULT", "migrations", f"{len(behind)} not applied.", "Run: orchmon migrate")
    return Finding("ok", "migrations", "The tables are this release's.")


def _broker() -> Finding:
    if not settings.BROKER_URL:
        if sql.POSTGRES:
            advice = "For quicker starts, set ORCHMON_BROKER_URL=redis://HOST:6379/0"
            return Finding("note", "broker", "There is none, so workers poll the database.", advice)
        return Finding("ok", "broker", "The embedded set-up needs none.")
    url = settings.BROKER_URL.replace("redis+socket://", "unix://")
    try:
        with redis.Redis.from_url(url, socket_timeout=PATIENCE, socket_connect_timeout=PATIENCE, retry=None) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        advice = "Start Redis, or mend ORCHMON_BROKER_URL. Jobs still run without it, only later."
        return Finding("FAULT", "broker", f"Redis cannot be used: {error}", advice)
    return Finding("ok", "broker", f"Redis at {urlsplit(url).netloc.rpartition('@')[2] or urlsplit(url).path} answers.")


def _mail() -> Finding:
    if not settings.SMTP_URL:
        return Finding("note", "mail", "No mail is sent.", "To send it, set ORCHMON_SMTP_URL=smtp+tls://HOST:587")
    try:
        return Finding("ok", "mail", f"The server answers: {check_server()}")
    except Refusal as error:
        return Finding("FAULT", "mail", str(error), "Check the host, port, scheme and sign-in in ORCHMON_SMTP_URL.")


def _workers() -> Iterator[Finding]:
    stations = list(Workstation.objects.order_by("name"))
    if online := [each.name for each in stations if each.online]:
        yield Finding("ok", "workers", f"Online: {', '.join(online)}")
    else:
        advice = "Run: orchmon up, or orchmon worker --name NAME"
        yield Finding("FAULT", "workers", "None is online, so nothing runs and no schedule fires.", advice)
    for each in stations:
        if not each.online and each.state != Workstation.State.STOPPED:
            advice = f"On {each.host}, look at its log and run: orchmon worker --name {each.name}"
            yield Finding("note", "workers", f"{each.name} is silent since {each.seen_at:%F %T} UTC.", advice)
    for target in sql.distinct(QueuedRun._meta.db_table, "target"):
        if online and not any(each.takes_work and each.serves(target) for each in stations):
            advice = f"Undrain one, or run: orchmon worker --name NAME --pool {target}"
            yield Finding("FAULT", "workers", f"Runs wait for '{target}', and no workstation takes them.", advice)


def _deliveries() -> Iterator[Finding]:
    for each in Destination.objects.filter(failures__gt=0):
        advice = "Mend it, then press 'Try again' on the Notifications page."
        yield Finding("FAULT", "deliveries", f"{each.label}: {each.error}", advice)


def _admins() -> Finding:
    admins = User.objects.filter(role=Role.ADMIN, is_active=True).order_by("username")
    if names := [each.username for each in admins if each.has_usable_password()]:
        return Finding("ok", "users", f"Admins: {', '.join(names)}")
    return Finding("note", "users", "No admin can sign in.", "Run: orchmon user add NAME --role admin")
