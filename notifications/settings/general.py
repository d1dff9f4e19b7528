"""The general settings. They are a stored document like any other, so an edit makes a version of it."""

from typing import Any

from orchestration import language
from orchestration.language import Mail, NotificationSettings
from orchestration.models import Version
from orchestration.operations import definitions
from orchestration.refusals import Invalid, WrongState


def stored() -> NotificationSettings:
    return numbered()[1]


def numbered() -> tuple[int, NotificationSettings]:
    """With the number of their version, which is 0 before any are applied."""
    version = Version.objects.filter(kind="notifications", name="general").order_by("number").last()
    return (
        (version.number, NotificationSettings.model_validate(version.data)) if version else (0, NotificationSettings())
    )


def channel_at(position: int, version: int) -> language.Channel:
    """`version` is the one that the person is looking at."""
    number, settings = numbered()
    if number != version or position not in range(len(settings.channels)):
        raise WrongState("The channels were changed meanwhile. Look at them again.")
    return settings.channels[position]


def set_mail(mail: Mail, actor: str) -> None:
    _apply(stored().written() | {"mail": mail.written()}, actor)


def add_channel(written: dict[str, Any], actor: str) -> None:
    settings = stored().written()
    _apply(settings | {"channels": [*settings.get("channels", ()), written]}, actor)


def remove_channel(channel: language.Channel, actor: str) -> None:
    settings = stored()
    _apply(settings.written() | {"channels": [each.written() for each in settings.channels if each != channel]}, actor)


def _apply(written: dict[str, Any], actor: str) -> None:
    import yaml  # slow to import, and workers never need it

    try:
        definitions.apply(language.read(yaml.safe_dump(written, sort_keys=False, allow_unicode=True)), actor)
    except language.Faults as error:
        raise Invalid("; ".join(fault.message for fault in error.faults)) from None
