"""Turns ORCHMON_BROKER_URL into a kombu connection to Redis, Redis Sentinel or RabbitMQ."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

if TYPE_CHECKING:
    from kombu import Connection

SCHEMES = ("redis", "rediss", "redis+socket", "sentinel", "amqp", "amqps")
TIMEOUT = 2  # In seconds. Without a limit, a call to a broker that hangs would wait for ever.

_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_OPTIONS = (*_TLS_FILES, "ssl_cert_reqs", "ssl_check_hostname")
_SENTINEL_OPTIONS = ("master_name", "sentinel_username", "sentinel_password")
_REDIS_TIMEOUTS = {"socket_connect_timeout": TIMEOUT, "socket_timeout": TIMEOUT, "socket_keepalive": True}


class BadBrokerUrl(ValueError):
    """Its message completes a sentence that begins with the setting's name. It never shows a password."""


@dataclass(frozen=True)
class Broker:
    kind: str  # "Redis", "Redis Sentinel" or "RabbitMQ"
    address: str  # This has no password, so it can be shown.
    url: str
    transport_options: dict[str, Any]
    tls: dict[str, Any] | None

    def connection(self) -> "Connection":
        """Returns a new connection, which connects when it is first used."""
        from kombu import Connection  # It is slow to import, and most commands never need it.

        options = self.transport_options.copy()
        return Connection(self.url, ssl=self.tls or False, transport_options=options, connect_timeout=TIMEOUT)


def parse(setting: str) -> Broker:
    """Several sentinels are written as in Celery, with semicolons between their URLs."""
    urls = setting.split(";") if setting.startswith("sentinel://") else [setting]
    scheme = _scheme_of(urls)
    options: dict[str, str] = {}
    for number, url in enumerate(urls):
        # Kombu gets the options that are not ours as they are.
        base, _, query = url.partition("?")
        given = dict(parse_qsl(query))
        options |= {name: given.pop(name) for name in (*_TLS_OPTIONS, *_SENTINEL_OPTIONS) if name in given}
        if unknown := [name for name in given if name.startswith("ssl")]:
            raise BadBrokerUrl(f"has the unknown option {unknown[0]}. TLS takes {', '.join(_TLS_OPTIONS)}.")
        urls[number] = f"{base}?{urlencode(given)}" if given else base

    address = ", ".join(urlsplit(url).netloc.rpartition("@")[2] or urlsplit(url).path for url in urls)
    tls = _tls(scheme, urlsplit(urls[0]).hostname, options)
    if scheme.startswith("amqp"):
        return Broker("RabbitMQ", address, urls[0], {"read_timeout": TIMEOUT, "write_timeout": TIMEOUT}, tls)
    # With ack_emulation, kombu would write each message back to Redis until it is acknowledged.
    redis_options = _REDIS_TIMEOUTS | {"ack_emulation": False}
    if scheme == "sentinel":
        return Broker("Redis Sentinel", address, ";".join(urls), redis_options | _sentinel_options(options), tls)
    return Broker("Redis", address, urls[0], redis_options, tls)


def _scheme_of(urls: list[str]) -> str:
    try:
        schemes = {parts.scheme if parts.port != 0 else "" for parts in map(urlsplit, urls)}
    except ValueError:
        schemes = set()
    if len(schemes) != 1 or not schemes <= set(SCHEMES):
        raise BadBrokerUrl(f"must be a valid URL that starts with {' or '.join(f'{each}://' for each in SCHEMES)}")
    return schemes.pop()


def _sentinel_options(options: dict[str, str]) -> dict[str, Any]:
    if "master_name" not in options:
        raise BadBrokerUrl("needs the name of the master, as in sentinel://HOST:26379/0?master_name=mymaster")
    sign_in = {"username": options.get("sentinel_username"), "password": options.get("sentinel_password")}
    return {"master_name": options["master_name"], "sentinel_kwargs": _REDIS_TIMEOUTS | sign_in}


def _tls(scheme: str, host: str | None, options: dict[str, str]) -> dict[str, Any] | None:
    """Left to itself, kombu accepts any certificate. These options make it verify the certificate and its name."""
    if scheme not in ("rediss", "amqps"):
        if given := [name for name in _TLS_OPTIONS if name in options]:
            raise BadBrokerUrl(f"has the option {given[0]}, which needs rediss:// or amqps://")
        return None
    import ssl

    files = {name: options[name] for name in _TLS_FILES if name in options}
    for name, path in files.items():
        if not Path(path).is_file():
            raise BadBrokerUrl(f"has {name}={path}, and there is no such file.")
    requirement = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if requirement not in ("required", "optional", "none"):
        raise BadBrokerUrl("takes required or none for ssl_cert_reqs.")
    mode = ssl.CERT_NONE if requirement == "none" else ssl.CERT_REQUIRED
    check_name = mode is ssl.CERT_REQUIRED and options.get("ssl_check_hostname", "").lower() != "false"
    if scheme == "rediss":
        return {**files, "ssl_cert_reqs": mode, "ssl_check_hostname": check_name}
    for_amqp = {name.removeprefix("ssl_"): path for name, path in files.items()}
    return {**for_amqp, "cert_reqs": mode, **({"server_hostname": host} if check_name else {})}
