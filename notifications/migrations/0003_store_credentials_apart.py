"""Takes channels' credentials out of the stored settings, and commands' output out of the stored errors.

The rules are copies of those in `notifications.channels.credentials`, because a migration must not change with them.
"""

import re
from hashlib import blake2b
from secrets import token_hex
from typing import Any

import msgspec
import yaml
from django.db import migrations
from django.db.models import Value
from django.db.models.functions import Concat, Left, StrIndex

SCHEME_WITH_HOST = re.compile(r"(?i)(?:json|xml|form|apprise|gotify)s?|https?|(?:stomp|smtp).*")
URL = re.compile(r"(?:[^/?#]*@)?(?P<host>[\w.-]+(?::\d+)?)(?P<path>/[^@?#]*)?(?P<query>[?#][^@]*)?")
CHANNEL_IN_A_COMMENT = re.compile(r"(?im)(?:^|\s)#.*\b(?:url|queue|command)\s*:.*://")


def shown(kind: str, target: str) -> str:
    if kind == "command":
        program, *arguments = target.split()
        return "…" if "=" in program or "://" in program else program + (" …" if arguments else "")
    scheme, _, rest = target.strip().partition("://")
    parts = URL.fullmatch(rest) if SCHEME_WITH_HOST.fullmatch(scheme) else None
    if parts is None:
        return f"{scheme}://…"
    path = parts["path"] or ""
    if scheme.lower().startswith("stomp"):
        vhost = parts["query"] if re.fullmatch(r"\?vhost=[^&#]*", parts["query"] or "") else ""
        return f"{scheme}://{parts['host']}{path}{vhost}"
    return f"{scheme}://{parts['host']}{path and '/…'}"


def destination_key(kind: str, target: str) -> str:
    return blake2b(msgspec.json.encode((kind, target)), digest_size=12).hexdigest()


def store_apart(apps: Any, kind: str, target: str) -> str:
    """Returns the placeholder. The destination gets a new key too, because the old one is a hash of the password."""
    credentials = apps.get_model("notifications", "ChannelCredential").objects
    credential, _ = credentials.get_or_create(target=target, defaults={"id": token_hex(6)})
    placeholder = f"{shown(kind, target)} (credentials {credential.id})"
    old_key, new_key = destination_key(kind, target), destination_key(kind, placeholder)
    if apps.get_model("notifications", "Destination").objects.filter(key=old_key).update(key=new_key):
        apps.get_model("notifications", "Delivery").objects.filter(destination=old_key).update(destination=new_key)
    return placeholder


def move_credentials(apps: Any, schema_editor: Any) -> None:
    for version in apps.get_model("orchestration", "Version").objects.filter(kind="notifications"):
        must_rewrite = bool(CHANNEL_IN_A_COMMENT.search(version.source))
        for channel in version.data.get("channels", ()):
            for kind in channel.keys() & {"url", "queue", "command"}:
                target = channel[kind]
                if isinstance(target, str) and "://" in target and shown(kind, target) != target.strip():
                    channel[kind], must_rewrite = store_apart(apps, kind, target), True
        if must_rewrite:
            document = {"notifications": "general"} | version.data
            version.source = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1000)
            version.save(update_fields=["source", "data"])


def remove_command_output(apps: Any, schema_editor: Any) -> None:
    """Cuts "The command ended with exit 2: its output" at the colon."""
    deliveries = apps.get_model("notifications", "Delivery").objects
    with_output = deliveries.filter(error__gt="", error__startswith="The command ended with ", error__contains=":")
    with_output.update(error=Concat(Left("error", StrIndex("error", Value(":")) - 1), Value(".")))


class Migration(migrations.Migration):
    dependencies = [("notifications", "0002_digests_for_chats"), ("orchestration", "0001_initial")]

    operations = [migrations.RunPython(move_credentials), migrations.RunPython(remove_command_output)]
