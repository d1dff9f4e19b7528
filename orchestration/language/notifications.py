"""The settings for who is notified of errors, warnings and successes, and how."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo, model_validator

from .addresses import parse_addresses
from .faults import Unknown, either
from .model import Model
from .scope import Scope
from .values import Count, Flag, NonEmptyText, ShellName, as_list, choice, choices, lines, non_empty_text

EVENTS = ("error", "warning", "success", "recovered", "approval")
ChannelKind = Literal["log_file", "command", "queue", "url"]
CHANNEL_KINDS: tuple[ChannelKind, ...] = get_args(ChannelKind)

_Events = Annotated[frozenset[str], BeforeValidator(choices(*EVENTS))]
_Addresses = Annotated[tuple[str, ...], BeforeValidator(lambda value: parse_addresses(lines(value)))]


class Secret(Model):
    """A value that only the worker knows."""

    name: ShellName = Field(validation_alias="secret", description="NAME stands for the worker's ORCHMON_SECRET_NAME.")


class Mail(Model):
    """Who gets mail, and for which events."""

    on: _Events = Field(default=frozenset({"error"}), description="The events that send mail.")
    to: _Addresses = Field(default=(), description="The recipients. Without any, no mail is sent.")
    cc: _Addresses = Field(default=(), description="Who gets a copy.")
    bcc: _Addresses = Field(default=(), description="Who gets a blind copy.")
    only_final: Flag = Field(default=False, description="Leave out errors that something automatic follows.")
    after_failures: Count = Field(default=1, description="Send only once the job has failed so many times in a row.")


def _target(value: Any, info: ValidationInfo) -> str | Secret:
    return (
        Secret.model_validate(value, context=info.context)
        if isinstance(value, dict | Secret)
        else non_empty_text(value)
    )


class Channel(Model):
    """A place besides mail where notifications go."""

    kind: ChannelKind
    target: Annotated[str | Secret, PlainValidator(_target)]
    on: _Events = Field(default=frozenset({"error", "warning"}), description="The events that are sent.")
    workflow: NonEmptyText = Field(default="*", description="A glob for the workflows whose events are sent.")
    name: NonEmptyText | None = Field(default=None, description="What pages call it, since they hide most of a URL.")

    @classmethod
    def expand(cls, value: Any, scope: Scope | None) -> Any:
        if not isinstance(value, dict) or (not scope and "kind" in value):
            return value
        known = (*CHANNEL_KINDS, "on", "workflow", "name")
        if unknown := [key for key in value if key.lower() not in known]:
            raise Unknown("key", unknown[0], known)
        kinds = [key for key in value if key.lower() in CHANNEL_KINDS]
        if len(kinds) != 1:
            raise ValueError(f"a channel has exactly one of {either(CHANNEL_KINDS)}")
        rest = {key: item for key, item in value.items() if key not in kinds}
        return {"kind": kinds[0].lower(), "target": value[kinds[0]] or "", **rest}

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        # The address is not repeated in the fault: it may hold a password.
        if isinstance(self.target, str):
            if self.kind == "queue" and not (self.target.lower().startswith("stomp") and "://" in self.target):
                raise ValueError("a queue is written like stomp://mq.example.com/queue/alerts")
            if self.kind == "url" and "://" not in self.target:
                raise ValueError("a url is written like json://alerts.example.com/hook, or as {secret: NAME}")
        return self

    def written(self) -> dict[str, Any]:
        keys = super().written()
        return {keys.pop("kind"): keys.pop("target"), **keys}


class NotificationSettings(Model):
    """The general settings, for every job that has none of its own."""

    name: Annotated[str, BeforeValidator(choice("general"))] = Field(
        default="general", validation_alias="notifications", description="Always `general`: there is one such document."
    )
    mail: Mail | None = Field(default=None, description="Mail for the jobs that have no mail settings of their own.")
    channels: Annotated[tuple[Channel, ...], BeforeValidator(as_list)] = Field(
        default=(), description="Log files, commands, message queues and URLs that get notifications."
    )

    def written(self) -> dict[str, Any]:
        return {"notifications": self.name, **super().written()}
