"""Talks to the mail server. Django's backend would hide its answers, and recipients that it refuses."""

import smtplib
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formataddr
from urllib.parse import unquote, urlsplit

from django.conf import settings

from notifications.channels.credentials import hide, shown_url
from notifications.failures import Undelivered, cause_of, one_line
from orchestration.language import parse_addresses

PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
TIMEOUT = 30  # seconds for each answer
NOT_SET_UP = "Mail is not set up. Set ORCHMON_SMTP_URL for the workers and the web server."

Reply = tuple[int, bytes | str]


def sender() -> str:
    return settings.MAIL_FROM or formataddr(("Orchestration Monitor", f"orchmon@{socket.gethostname()}"))


def _from() -> Address:
    """The standard parser would take a name with a comma or in brackets for the address, or drop both."""
    name, _, address = sender().removesuffix(">").rpartition("<")
    try:
        (address,) = parse_addresses(address) if settings.MAIL_FROM else (address,)
        return Address(name.strip().strip('"'), *address.split("@"))
    except ValueError:
        raise Undelivered("ORCHMON_MAIL_FROM must be like jobs@example.com, or Jobs <jobs@example.com>.") from None


def shown() -> str:
    """The server's address without its credentials; empty if mail is not set up."""
    return settings.SMTP_URL and shown_url(settings.SMTP_URL)


def check_server() -> str:
    """Connects and signs in, sending nothing. Returns the server's answer, or raises `Undelivered`."""
    _from()
    with _session() as smtp:
        return _said(_good(smtp.noop()))


def send(message: EmailMessage, addresses: Sequence[str]) -> str:
    """Returns the server's answer. Addresses that it refuses raise `Undelivered`, after the others have got it."""
    message["From"] = author = _from()
    with _session() as smtp:
        _good(smtp.mail(author.addr_spec))
        refused = {address: reply for address in addresses if (reply := smtp.rcpt(address))[0] >= 300}
        if len(refused) < len(addresses) and (taken := smtp.data(message.as_bytes()))[0] >= 300:
            raise Undelivered(f"The mail server refused the message: {_said(taken)}", for_good=taken[0] >= 500)
    if refused:
        causes = "; ".join(f"{address}: {_said(reply)}" for address, reply in refused.items())
        others = " The others got it." if len(refused) < len(addresses) else ""
        # 530 asks for a sign-in, which is no fault of the address.
        for_good = all(code >= 500 and code != 530 for code, _ in refused.values())
        raise Undelivered(f"The mail server refused {causes}.{others}", for_good=for_good, unreached=list(refused))
    return _said(taken)


@contextmanager
def _session() -> Iterator[smtplib.SMTP]:
    if not settings.SMTP_URL:
        raise Undelivered(NOT_SET_UP)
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
            with suppress(OSError):  # the mail has been taken, whatever becomes of the farewell
                smtp.quit()
    except smtplib.SMTPResponseException as error:
        refusal = "refused the sign-in" if isinstance(error, smtplib.SMTPAuthenticationError) else "answered"
        raise Undelivered(f"The mail server {refusal}: {_said((error.smtp_code, error.smtp_error))}") from None
    except UnicodeError:
        raise Undelivered("ORCHMON_SMTP_URL must name a valid host, and its sign-in must be ASCII.") from None
    except OSError as error:
        raise Undelivered(f"The mail server at {host}:{port} cannot be used: {cause_of(error)}") from None


def _connect(scheme: str, host: str, port: int) -> smtplib.SMTP:
    if scheme == "smtp+ssl":
        return smtplib.SMTP_SSL(host, port, timeout=TIMEOUT, context=ssl.create_default_context())
    return smtplib.SMTP(host, port, timeout=TIMEOUT)


def _good(reply: Reply) -> Reply:
    if reply[0] >= 300:
        raise smtplib.SMTPResponseException(*reply)
    return reply


def _said(reply: Reply) -> str:
    code, text = reply
    answer = text.decode(errors="replace") if isinstance(text, bytes) else text
    return one_line(f"{code} {hide(answer, urlsplit(settings.SMTP_URL).password or '')}")
