"""The general settings. They are a stored document like any other, so an edit makes a version of it."""

import json
from typing import Any

from notifications.keys import key_of
from orchestration import language
from orchestration.db.transactions import transactional
from orchestration.language import Mail, NotificationSettings
from orchestration.models import Version
from orchestration.principal import Principal, Role
from orchestration.refusals import ChangedMeanwhile, Invalid

from .sentences import who_gets_mail


def stored() -> NotificationSettings:
    return with_version()[1]


def with_version() -> tuple[int, NotificationSettings]:
    """Also returns the number of their version, which is 0 before any are applied."""
    version = Version.objects.filter(kind="notifications", name="general").order_by("number").last()
    if version is None:
        return 0, NotificationSettings()
    return version.number, NotificationSettings.model_validate(version.data)


def mail_version(mail: Mail | None, more: str = "") -> str:
    """Stands for what a mail panel shows. It does not change with the channels or with other jobs' settings."""
    return key_of(json.dumps(mail and mail.written(), sort_keys=True), more)


def refuse_if_changed(shown: str | None, current: str, sentence: str) -> None:
    if shown not in (None, current):
        change = f"Someone has changed these settings since you looked. They say: {sentence}"
        raise ChangedMeanwhile(f"{change} Take over what you want of that, and save again.", current)


@transactional
def set_mail(mail: Mail, principal: Principal, shown: str | None = None) -> None:
    """`shown` is the `mail_version` that a form showed."""
    settings = _locked(principal)
    if settings.mail != mail:
        refuse_if_changed(shown, mail_version(settings.mail), who_gets_mail(settings.mail, "a job"))
        _apply(settings.written() | {"mail": mail.written()}, principal)


@transactional
def add_channel(written: dict[str, Any], principal: Principal) -> None:
    settings = _locked(principal)
    _apply(settings.written() | {"channels": [*(each.written() for each in settings.channels), written]}, principal)


@transactional
def remove_channel(channel: language.Channel, principal: Principal) -> None:
    settings = _locked(principal)
    channels = list(settings.channels)
    if channel in channels:
        channels.remove(channel)  # Of two that are the same, one stays.
        _apply(settings.written() | {"channels": [each.written() for each in channels]}, principal)


def _locked(principal: Principal) -> NotificationSettings:
    """Returns the settings, which nobody else can change until the transaction ends. So no edit loses another."""
    from orchestration.operations import definitions  # It is slow to import, and every command loads this module.

    principal.require(Role.ADMIN)
    definitions.lock(principal)
    return stored()


def _apply(written: dict[str, Any], principal: Principal) -> None:
    import yaml  # It is slow to import, and workers never need it.

    from orchestration.operations import definitions

    try:
        documents = language.read(yaml.safe_dump(written, sort_keys=False, allow_unicode=True))
        definitions.apply(documents, principal, from_console=True)
    except language.Faults as error:
        raise Invalid("; ".join(fault.message for fault in error.faults)) from None
