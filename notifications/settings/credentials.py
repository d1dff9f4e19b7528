"""Takes the credentials out of the notification settings before they are stored.

A channel's target that may hold a password or a token goes into `ChannelCredential`, and the document gets a
placeholder instead. So no version, diff, export or backup ever has it, and an export can still be applied again.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from secrets import token_hex

from notifications.channels import without_credentials
from notifications.channels.credentials import (
    credential_id,
    may_hold_credentials,
    placeholder_for,
    shown_target,
    shown_url,
)
from notifications.models import ChannelCredential
from orchestration import language
from orchestration.language import Channel, Document, Fault, Faults, NotificationSettings
from orchestration.language.sources import as_yaml

from . import general

_CHANNEL_IN_A_COMMENT = re.compile(r"""(?im)((?:^|\s)#.*?\b(?:url|queue|command)\s*:.*?)([a-z][\w+.-]*://[^\s"'}]+)""")


def store_apart(document: Document) -> Document:
    """Returns the document with placeholders. It is called in the transaction that applies the document."""
    if not isinstance(document.definition, NotificationSettings):
        return document
    without_row = without_credentials(general.stored())
    _refuse_unknown_placeholders(document, document.definition, allowed=without_row)
    placeholders = {
        str(channel.target): _store(channel, without_row)
        for channel in document.definition.channels
        if may_hold_credentials(channel)
    }
    source = _replace_values(document.source, placeholders) if placeholders else document.source
    source = _CHANNEL_IN_A_COMMENT.sub(lambda found: found[1] + shown_url(found[2]), source)
    if source == document.source:
        return document
    (rewritten,) = language.read(source)
    return replace(rewritten, lines=document.lines)


def _refuse_unknown_placeholders(document: Document, settings: NotificationSettings, allowed: list[Channel]) -> None:
    """Placeholders in the current settings are allowed, so that the rest can be edited while they lack credentials."""
    known = {credential_id(channel) for channel in allowed}
    unknown = [each for each in without_credentials(settings) if credential_id(each) not in known]
    faults = [
        Fault(
            document.line_of("channels", settings.channels.index(channel)),
            f"the credentials {credential_id(channel)} are not stored here; write the {channel.kind} in full",
        )
        for channel in unknown
    ]
    faults += [
        Fault(
            document.line_of("channels", position),
            f"a placeholder for credentials cannot be edited; write the {channel.kind} in full",
        )
        for position, channel in enumerate(settings.channels)
        if _is_edited_placeholder(channel)
    ]
    if faults:
        raise Faults(faults)


def _is_edited_placeholder(channel: Channel) -> bool:
    """Such an edit would look as if it counted, while messages went on going to the stored target."""
    id = credential_id(channel)
    stored = ChannelCredential.objects.filter(id=id).first() if id else None
    return bool(stored and channel.target != placeholder_for(channel.kind, stored.target, stored.id))


def _store(channel: Channel, without_row: list[Channel]) -> str:
    """Returns the placeholder. A target keeps its placeholder, so applying the same file again changes nothing."""
    target = str(channel.target)
    credential = ChannelCredential.objects.filter(target=target).first()
    if credential is None:
        # A restored channel gets its credentials back under the same id, so the messages that wait for it still go.
        restored = next((each for each in without_row if _looks_alike(each, channel)), None)
        if restored:
            without_row[:] = [each for each in without_row if each.target != restored.target]
        id = (restored and credential_id(restored)) or token_hex(6)
        credential = ChannelCredential.objects.create(id=id, target=target)
    return placeholder_for(channel.kind, target, credential.id)


def _looks_alike(one: Channel, other: Channel) -> bool:
    first, second = ((each.kind, shown_target(each.kind, str(each.target)), each.workflow) for each in (one, other))
    return first == second


def _replace_values(source: str, replacements: Mapping[str, str]) -> str:
    """Replaces whole YAML values, however they are quoted or folded, and keeps the comments and the layout."""
    import yaml  # It is slow to import, and workers never need it.

    source = as_yaml(source)
    values = [event for event in yaml.parse(source, yaml.CBaseLoader) if isinstance(event, yaml.ScalarEvent)]
    for value in reversed(values):
        if replacement := replacements.get(value.value) or replacements.get(value.value.strip()):
            assert value.start_mark
            assert value.end_mark
            start, end = value.start_mark.index, value.end_mark.index
            anchor = f"&{value.anchor} " if value.anchor else ""
            # The text of a block value includes the line breaks after it, which must stay.
            after = source[start + len(source[start:end].rstrip()) :]
            source = source[:start] + anchor + json.dumps(replacement, ensure_ascii=False) + after
    return source
