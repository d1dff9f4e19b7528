"""Talks to the mail server with smtplib. Django's mail backend would hide its replies and the refused recipients."""

import smtplib
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from email.header import Header
from email.message import Message
from email.utils import formataddr
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from django.conf import settings

from notifications.channels.credentials import hide, shown_url
from notifications.failures import DeliveryError, cause_of, one_line
from orchestration.language import parse_addresses

from .replies import Reply

PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
TIMEOUT = 30  # The server has so many seconds for each reply.
NOT_SET_UP = "Mail is not set up. Set ORCHMON_SMTP_URL for the workers and the web server."


class _Result(NamedTuple):
    """The last reply that concerned one recipient."""

    command: str  # This is RCPT or DATA.
    reply: Reply


def from_setting() -> str:
    return settings.MAIL_FROM or formataddr(("Orchestration Monitor", f"orchmon@{socket.gethostname()}"))


def shown_server() -> str:
    """Returns the server's URL without its credentials, or an empty text if mail is not set up."""
    return settings.SMTP_URL and shown_url(settings.SMTP_URL)


def check_server() -> str:
    """Connects and signs in, but sends nothing. Returns the server's reply, or raises `DeliveryError`."""
    _parse_from()
    with _session() as smtp:
        return str(_require_good(smtp.noop()))


def send(message: Message, addresses: Sequence[str]) -> str:
    """Returns the server's reply. If it refuses an address, the others get the mail and `DeliveryError` is raised."""
    name, from_address = _parse_from()
    # `formataddr` would put a long name into one encoded word, which may have only 75 characters.
    encoded = formataddr((name, from_address)) if name.isascii() else f"{Header(name).encode()} <{from_address}>"
    message["From"] = encoded
    content = message.as_bytes(policy=message.policy.clone(linesep="\r\n"))
    with _session() as smtp:
        results = _transmit(smtp, from_address, addresses, content)
    refused = {address: result for address, result in results.items() if not result.reply.is_good}
    if not refused:
        return str(results[addresses[-1]].reply)
    permanent = all(reply.is_permanent(command) for command, reply in refused.values())
    some_got_it = len(refused) < len(addresses)
    if not some_got_it and all(command == "DATA" for command, _ in refused.values()):
        raise DeliveryError(f"The mail server refused the message: {refused[addresses[0]].reply}", permanent=permanent)
    causes = "; ".join(f"{address}: {result.reply}" for address, result in refused.items())
    others = " The others got it." if some_got_it else ""
    raise DeliveryError(f"The mail server refused {causes}.{others}", permanent=permanent, unreached=list(refused))


def _transmit(smtp: smtplib.SMTP, from_address: str, addresses: Sequence[str], content: bytes) -> dict[str, _Result]:
    """Sends the mail in one transaction, or in several if the server says that it has too many recipients."""
    _require_good(smtp.mail(from_address))
    results = {address: _Result("RCPT", _as_reply(smtp.rcpt(address))) for address in addresses}
    accepted = [address for address in addresses if results[address].reply.is_good]
    if not accepted:
        return results
    try:
        reply = _as_reply(smtp.data(content))
    except smtplib.SMTPDataError as error:  # The server refused the DATA command itself, before it saw the content.
        reply = _as_reply((error.smtp_code, error.smtp_error))
    results |= dict.fromkeys(accepted, _Result("DATA", reply))
    # Addresses beyond a limit on RCPT go in the next attempt. A limit on DATA would refuse that attempt too.
    if reply.says_too_many_recipients and len(accepted) > 1:
        middle = len(accepted) // 2
        for half in (accepted[:middle], accepted[middle:]):
            # If the session breaks now, the results so far still say who must not get the mail again.
            with suppress(OSError):
                smtp.rset()
                results |= _transmit(smtp, from_address, half, content)
    return results


def _parse_from() -> tuple[str, str]:
    """Returns the name and the address. `email.utils.parseaddr` would misread a name with a comma or brackets."""
    name, _, address = from_setting().removesuffix(">").rpartition("<")
    try:
        (address,) = parse_addresses(address) if settings.MAIL_FROM else (address,)
    except ValueError:
        raise DeliveryError("ORCHMON_MAIL_FROM must be like jobs@example.com, or Jobs <jobs@example.com>.") from None
    return one_line(name).strip('"'), address


@contextmanager
def _session() -> Iterator[smtplib.SMTP]:
    if not settings.SMTP_URL:
        raise DeliveryError(NOT_SET_UP)
    url = urlsplit(settings.SMTP_URL)
    host, port = url.hostname or "localhost", url.port or PORTS[url.scheme]
    try:
        with closing(_connect(url.scheme, host, port)) as smtp:
            if url.scheme == "smtp+tls":
                smtp.starttls(context=ssl.create_default_context())
            smtp.ehlo_or_helo_if_needed()
            if url.username:
                smtp.login(unquote(url.username), unquote(url.password or ""))
            yield smtp
            with suppress(OSError):  # The server has taken the mail, even if QUIT fails.
                smtp.quit()
    except smtplib.SMTPResponseException as error:
        # A refused connection, sign-in or sender is no fault of this mail, so it is never permanent.
        verb = "refused the sign-in" if isinstance(error, smtplib.SMTPAuthenticationError) else "answered"
        raise DeliveryError(f"The mail server {verb}: {_as_reply((error.smtp_code, error.smtp_error))}") from None
    except UnicodeError:
        raise DeliveryError("ORCHMON_SMTP_URL must name a valid host, and its sign-in must be ASCII.") from None
    except OSError as error:
        raise DeliveryError(f"The mail server at {host}:{port} cannot be used: {cause_of(error)}") from None


def _connect(scheme: str, host: str, port: int) -> smtplib.SMTP:
    if scheme == "smtp+ssl":
        return smtplib.SMTP_SSL(host, port, timeout=TIMEOUT, context=ssl.create_default_context())
    return smtplib.SMTP(host, port, timeout=TIMEOUT)


def _require_good(raw: tuple[int, bytes]) -> Reply:
    if not (reply := _as_reply(raw)).is_good:
        raise smtplib.SMTPResponseException(*raw)
    return reply


def _as_reply(raw: tuple[int, bytes | str]) -> Reply:
    code, text = raw
    decoded = text.decode(errors="replace") if isinstance(text, bytes) else text
    return Reply(code, one_line(hide(decoded, urlsplit(settings.SMTP_URL).password or "")))
