"""The general settings. They are a stored document like any other, so an edit makes a version of it."""

from typing import Any

from orchestration import language
from orchestration.language import Mail, NotificationSettings
from orchestration.models import Version
from orchestration.operations import definitions
from orchestration.principal import Principal
from orchestration.refusals import Invalid


def stored() -> NotificationSettings:
    return with_version()[1]


def with_version() -> tuple[int, NotificationSettings]:
    """Also returns the number of their version, which is 0 before any are applied."""
    version = Version.objects.filter(kind="notifications", name="general").order_by("number").last()
    if version is None:
        return 0, NotificationSettings()
    return version.number, NotificationSettings.model_validate(version.data)


def set_mail(mail: Mail, principal: Principal) -> None:
    version, settings = with_version()
    _apply(settings.written() | {"mail": mail.written()}, version, principal)


def add_channel(written: dict[str, Any], principal: Principal) -> None:
    version, settings = with_version()
    channels = [*(each.written() for each in settings.channels), written]
    _apply(settings.written() | {"channels": channels}, version, principal)


def remove_channel(channel: language.Channel, principal: Principal) -> None:
    version, settings = with_version()
    channels = [each.written() for each in settings.channels if each != channel]
    _apply(settings.written() | {"channels": channels}, version, principal)


def _apply(written: dict[str, Any], base_version: int, principal: Principal) -> None:
    """Is refused if somebody else has stored a version since `base_version`, so that their change is not lost."""
    import yaml  # It is slow to import, and workers never need it.

    try:
        documents = language.read(yaml.safe_dump(written, sort_keys=False, allow_unicode=True))
        definitions.apply(documents, principal, base_versions={("notifications", "general"): base_version})
    except language.Faults as error:
        raise Invalid("; ".join(fault.message for fault in error.faults)) from None
