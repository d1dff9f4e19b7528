"""The checks that `orchmon doctor` makes."""

import os
import shutil
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from shlex import quote
from typing import Literal

from django.conf import settings
from django.db import Error, connection
from django.utils import timezone

from notifications.channels import MISSING_CREDENTIALS
from notifications.mail.server import check_server
from notifications.queries.deliveries import problems
from notifications.queries.settings import channels_without_credentials
from orchestration import broker, language
from orchestration.db import schema, time
from orchestration.models import Workstation
from orchestration.principal import SYSTEM
from orchestration.queries.definitions import versions_in_force
from orchestration.queries.rules import blocked_rules
from orchestration.queries.workstations import all_workstations, queue_lengths, stalled_workers
from orchestration.refusals import Refusal
from orchestration.worker.registration import missing_files

from . import environment
from .accounts.queries import admins_who_can_sign_in

MIN_FREE_BYTES = 500 * 2**20
MAX_CLOCK_DRIFT = timedelta(seconds=5)


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "note", "FAULT"]
    subject: str
    text: str
    advice: str = ""


def findings() -> Iterator[Finding]:
    try:
        unsuitable = schema.why_unsuitable()
        applied = set() if unsuitable else schema.applied()
    except (Error, OSError) as error:
        applied = set()
        advice = "Check that the server runs and the database exists, and ORCHMON_DATABASE_URL."
        yield Finding("FAULT", "database", schema.outage(error), advice)
    else:
        yield from [Finding("FAULT", "database", unsuitable)] if unsuitable else [_database(), _migrations(applied)]
    yield _broker()
    yield _mail()
    yield from _single_sign_on()
    if applied == schema.shipped():
        yield from _workers()
        yield from _rules()
        yield from _workers_on_this_machine()
        yield from _deliveries()
        yield from _definitions()
        yield _admins()


def _database() -> Finding:
    if connection.vendor == "sqlite":
        if (free := shutil.disk_usage(connection.settings_dict["NAME"]).free) < MIN_FREE_BYTES:
            advice = "Make room, or keep less history: orchmon purge --days 30"
            return Finding("FAULT", "database", f"{schema.location()} has only {free // 2**20} MB left.", advice)
    elif (drift := abs(time.now(exact=True) - timezone.now())) > MAX_CLOCK_DRIFT:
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
        if connection.vendor == "postgresql":
            advice = "For quicker starts, set ORCHMON_BROKER_URL=redis://HOST:6379/0"
            return Finding("note", "broker", "There is none, so workers poll the database.", advice)
        return Finding("ok", "broker", "The embedded set-up needs none.")
    server = broker.parse(settings.BROKER_URL)
    try:
        with server.connection() as broker_connection:
            broker_connection.connect()
    except Exception as error:  # Each kind of broker has errors of its own.
        advice = f"Start {server.kind}, or mend ORCHMON_BROKER_URL. Jobs still run without it, only later."
        return Finding("FAULT", "broker", f"{server.kind} cannot be used: {error}", advice)
    return Finding("ok", "broker", f"{server.kind} at {server.address} answers.")


def _mail() -> Finding:
    if not settings.SMTP_URL:
        return Finding("note", "mail", "No mail is sent.", "To send it, set ORCHMON_SMTP_URL=smtp+tls://HOST:587")
    try:
        return Finding("ok", "mail", f"The server answers: {check_server()}")
    except Refusal as error:
        return Finding("FAULT", "mail", str(error), "Check the host, port, scheme and sign-in in ORCHMON_SMTP_URL.")


def _single_sign_on() -> Iterator[Finding]:
    if not settings.OIDC.issuer:
        return
    from .accounts import provider

    try:
        metadata = provider.check()
    except provider.ProviderError as error:
        advice = "ORCHMON_OIDC_ISSUER must be exactly the `issuer` in the provider's /.well-known/openid-configuration."
        yield Finding("FAULT", "sign-on", f"The provider cannot be used: {error.detail}", advice)
        return
    if provider.refuses_client():
        advice = "Check ORCHMON_OIDC_CLIENT_ID and ORCHMON_OIDC_CLIENT_SECRET."
        yield Finding("FAULT", "sign-on", f"{metadata['issuer']} does not accept the client.", advice)
    else:
        advice = f"It must allow the redirect URI {provider.callback_url()}"
        yield Finding("ok", "sign-on", f"{metadata['issuer']} answers.", advice)
    if not environment.text("BASE_URL"):
        advice = "Set it to the console's address in the browser."
        yield Finding("note", "sign-on", "ORCHMON_BASE_URL is not set, and the redirect URI is made from it.", advice)
    if not settings.OIDC.roles:
        advice = "To give roles, set ORCHMON_OIDC_ROLES=GROUP=ROLE,..."
        yield Finding("note", "sign-on", "Its users are members, with only what their teams give them.", advice)


def _workers() -> Iterator[Finding]:
    workstations = all_workstations(SYSTEM)
    if online := [each.name for each in workstations if each.online]:
        yield Finding("ok", "workers", f"Online: {', '.join(online)}")
    else:
        advice = "Run: orchmon up, or orchmon worker --name NAME"
        yield Finding("FAULT", "workers", "None is online, so nothing runs and no schedule fires.", advice)
    for name, work in stalled_workers(SYSTEM).items():
        advice = "Look at that worker's log for the cause. If it shows none, restart the worker."
        yield Finding("FAULT", "workers", f"{name} is online, but stalled at {work}.", advice)
    for each in workstations:
        if not each.online and each.state != Workstation.State.STOPPED:
            advice = f"On {each.host}, look at its log and run: orchmon worker --name {each.name}"
            yield Finding("note", "workers", f"{each.name} is silent since {each.seen_at:%F %T} UTC.", advice)
    for target in queue_lengths(SYSTEM, most=1):
        if online and not any(each.takes_work and each.serves(target) for each in workstations):
            advice = f"Undrain one, or run: orchmon worker --name NAME --pool {target}"
            yield Finding("FAULT", "workers", f"Runs wait for '{target}', and no workstation takes them.", advice)


def _workers_on_this_machine() -> Iterator[Finding]:
    names = [each.name for each in all_workstations(SYSTEM) if each.online and each.host == socket.gethostname()]
    for name in names:
        if missing := missing_files(name):
            text = f"{missing[0]} was deleted, so commands like `orchmon checkpoint` fail in the jobs of {name}."
            yield Finding("FAULT", "workers", text, "Restart that worker.")
    if names and not (shutil.which("bash") or shutil.which("bash", path=os.defpath)):
        text = "This machine has no bash, so jobs that name no other shell cannot start."
        yield Finding("FAULT", "workers", text, "Install bash.")


def _rules() -> Iterator[Finding]:
    for rule in blocked_rules(SYSTEM):
        target = rule.definition.workstation
        advice = f"Change the rule's workstation, or run: orchmon worker --name NAME --pool {target}"
        yield Finding("FAULT", "rules", f"{rule.name} cannot run its probe: {rule.problem}.", advice)


def _deliveries() -> Iterator[Finding]:
    for label in channels_without_credentials(SYSTEM):
        yield Finding("FAULT", "channels", f"{label} cannot be used.", MISSING_CREDENTIALS)
    for problem in problems(SYSTEM):
        count = f"{problem.count:,} {'refused' if problem.refused else 'waiting'}"
        advice = "Mend it, then press 'Try again' on the Notifications page."
        yield Finding("FAULT", "deliveries", f"{problem.destination.label} ({count}): {problem.error}", advice)


def _definitions() -> Iterator[Finding]:
    """Names stored definitions that an older release took, and that this one would refuse as a file."""
    for version in versions_in_force(SYSTEM):
        try:
            language.read(version.source)
        except language.Faults as refused:
            advice = f"It goes on working as before. Mend it and apply it again: orchmon export {quote(version.name)}"
            for fault in refused.faults:
                yield Finding("note", "definitions", f"{version.name}, {fault}", advice)


def _admins() -> Finding:
    if names := admins_who_can_sign_in(SYSTEM):
        return Finding("ok", "users", f"Admins: {', '.join(names)}")
    return Finding("note", "users", "No admin can sign in.", "Run: orchmon user add NAME --role admin")
