"""A real SMTP server on loopback."""

import email
import email.policy
import ssl
import subprocess

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult

from .waiting import free_port


class _Session(SMTP):
    async def smtp_DATA(self, argument):
        if refusal := self.event_handler.answers.get("BEFORE DATA"):
            await self.push(refusal)
        else:
            await super().smtp_DATA(argument)


class _Server(Controller):
    def factory(self):
        return _Session(self.handler, **self.SMTP_kwargs)


class Mailbox:
    """Keeps what it is sent.

    `answers` maps an address, MAIL, BEFORE DATA or DATA to the refusal that it gets. `most_recipients` maps RCPT or
    DATA to the number of recipients that the server allows at that stage.
    """

    def __init__(self, scheme="smtp", certificate=None, login=None):
        self.received, self.answers, self.login, self.port = [], {}, login, free_port()
        self.raw, self.most_recipients = [], {}
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        options = {"authenticator": self._check, "auth_require_tls": scheme == "smtp+tls"} if login else {}
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(certificate)
            starttls = {"tls_context": context, "require_starttls": True}
            options |= starttls if scheme == "smtp+tls" else {"ssl_context": context}
        self._server = _Server(self, "127.0.0.1", self.port, ready_timeout=45, server_hostname="test", **options)

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    def to(self, address):
        return [message for recipients, message in self.received if address in recipients]

    def _check(self, server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login.decode(), given.password.decode()) == self.login, handled=False)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if self.login and not session.authenticated:
            return "530 sign in first"
        if "MAIL" not in self.answers:
            envelope.mail_from = address
        return self.answers.get("MAIL", "250 OK")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if len(envelope.rcpt_tos) == self.most_recipients.get("RCPT"):
            return "552 Too many recipients"
        if address not in self.answers:
            envelope.rcpt_tos.append(address)
        return self.answers.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        if len(envelope.rcpt_tos) > self.most_recipients.get("DATA", 1000):
            return "552 5.5.3 Too many recipients"
        if "DATA" not in self.answers:
            self.raw.append(envelope.content)
            message = email.message_from_bytes(envelope.content, policy=email.policy.default)
            self.received.append((envelope.rcpt_tos, message))
        return self.answers.get("DATA", f"250 queued as {len(self.received)}")


def text_of(message, subtype="plain"):
    return message.get_body((subtype,)).get_content().replace("\r\n", "\n")


def make_certificate(folder):
    """Returns a file with a key and its self-signed certificate for 127.0.0.1."""
    path = folder / "certificate.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "-"]
    name = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    path.write_bytes(subprocess.run(["openssl", "req", "-x509", *key, *name], check=True, capture_output=True).stdout)
    return path
