"""Reads the ORCHMON_* variables. A bad value is refused with its name."""

import math
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit
from zoneinfo import ZoneInfo

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured

from orchestration import broker
from orchestration.language.zones import check_has_summer_time
from orchestration.principal import Role

LOOPBACK = ("localhost", "127.0.0.1", "::1")
SQLITE_PRAGMAS = (
    "PRAGMA journal_mode=WAL",
    "PRAGMA synchronous=FULL",
    "PRAGMA fullfsync=ON",  # On macOS, a plain fsync leaves the data in the drive's cache. Elsewhere this does nothing.
    "PRAGMA journal_size_limit=67108864",
)


def text(name: str) -> str:
    return os.environ.get(f"ORCHMON_{name}", "").strip()


def flag(name: str) -> bool:
    if (given := text(name).lower()) not in ("", "0", "1", "false", "true"):
        raise ImproperlyConfigured(f"ORCHMON_{name} must be 1 or 0, not '{given}'.")
    return given in ("1", "true")


def number(name: str, default: float, least: float) -> float:
    if not (given := text(name)):
        return default
    with suppress(ValueError):
        if math.isfinite(float(given)) and float(given) >= least:
            return float(given)
    raise ImproperlyConfigured(f"ORCHMON_{name} must be a number of at least {least:g}, not '{given}'.")


def url(name: str, *schemes: str) -> str:
    given = text(name)
    with suppress(ValueError):
        if not given or (urlsplit(given).scheme in schemes and all(server.port != 0 for server in _servers_in(given))):
            return given
    # The value is not shown, since it may hold a password.
    starts = " or ".join(f"{scheme}://" for scheme in schemes)
    raise ImproperlyConfigured(f"ORCHMON_{name} must be a valid URL that starts with {starts}")


def _servers_in(address: str) -> list[SplitResult]:
    """A PostgreSQL URL may name several servers, with commas between them. Any other URL names one."""
    parts = urlsplit(address)
    if not parts.scheme.startswith("postgres"):
        return [parts]
    return [urlsplit(f"//{server}") for server in parts.netloc.rpartition("@")[2].split(",")]


def base_path(base_url: str) -> str:
    """Returns the path that the console is served below, such as /jobs, or empty text."""
    parts = urlsplit(base_url)
    if parts.query or parts.fragment or not re.fullmatch(r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*", parts.path):
        raise ImproperlyConfigured("ORCHMON_BASE_URL may end only in a path like /jobs, of letters, digits and ._~-")
    return parts.path


def hosts(own: str | None) -> list[str]:
    """Returns the base URL's host and those of ORCHMON_ALLOWED_HOSTS, as a Host header spells them."""
    names = [own or "localhost", *text("ALLOWED_HOSTS").replace(",", " ").split()]
    for name in names:
        if "/" in name or name.count(":") == 1:
            raise ImproperlyConfigured(f"ORCHMON_ALLOWED_HOSTS takes names without a scheme or port, not '{name}'.")
    return [f"[{name.strip('[]')}]" if ":" in name else name for name in names]


def default_home() -> Path:
    return platformdirs.user_data_path("orchmon")


def home() -> Path:
    path = Path(text("HOME") or default_home()).expanduser().absolute()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"The home folder {path} cannot be made: {error.strerror}.") from None
    return path


def secret_key(folder: Path) -> str:
    path = folder / "secret-key"
    try:
        if not text("KEY") and not path.exists():
            # The file is linked into place whole, so that processes that start together agree on one key.
            with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
                draft.write(secrets.token_urlsafe(50))
                draft.flush()
                os.fsync(draft.fileno())
                os.link(draft.name, path)
        return text("KEY") or path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(f"The home folder {folder} cannot be used: {error.strerror}.") from None


def time_zone() -> str:
    name = text("TIME_ZONE") or "UTC"
    try:
        check_has_summer_time(name)
    except ValueError as error:
        raise ImproperlyConfigured(f"ORCHMON_TIME_ZONE: {error}.") from None
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ImproperlyConfigured(f"ORCHMON_TIME_ZONE must be a zone such as Europe/Berlin, not '{name}'.") from None
    return name


def broker_url() -> str:
    if given := text("BROKER_URL"):
        try:
            broker.parse(given)
        except broker.BadBrokerUrl as error:
            raise ImproperlyConfigured(f"ORCHMON_BROKER_URL {error}") from None
    return given


class Oidc(NamedTuple):
    issuer: str  # It is empty if there is no single sign-on.
    client_id: str
    client_secret: str
    roles: list[tuple[str, str]]  # Each is a group, and the role that it gives.
    scopes: str
    groups_claim: str


def oidc() -> Oidc:
    """A worker that shares the web server's settings checks them too, but none of this asks the provider."""
    issuer = url("OIDC_ISSUER", "https", "http")
    if issuer.startswith("http:") and urlsplit(issuer).hostname not in LOOPBACK:
        raise ImproperlyConfigured("ORCHMON_OIDC_ISSUER must start with https://, or the network could forge sign-ins.")
    given = {name: text(f"OIDC_{name}") for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")}
    if missing := [name for name, value in given.items() if not value and any(given.values())]:
        raise ImproperlyConfigured(f"Single sign-on needs ORCHMON_OIDC_{missing[0]} too.")
    scopes = text("OIDC_SCOPES").replace(",", " ").split()
    if scopes and "openid" not in scopes:
        raise ImproperlyConfigured("ORCHMON_OIDC_SCOPES must include openid.")
    roles = [_group_and_role(pair) for pair in text("OIDC_ROLES").split(",") if pair.strip()]
    groups_claim = text("OIDC_GROUPS_CLAIM") or "groups"
    return Oidc(issuer, given["CLIENT_ID"], given["CLIENT_SECRET"], roles, " ".join(scopes), groups_claim)


def _group_and_role(pair: str) -> tuple[str, str]:
    group, _, role = map(str.strip, pair.rpartition("="))
    if not group or role not in list(Role):
        example = "such as it-ops=admin,night-shift=operator"
        raise ImproperlyConfigured(f"ORCHMON_OIDC_ROLES takes GROUP=ROLE pairs {example}, not '{pair.strip()}'.")
    return group, role


def database(folder: Path, lease: float) -> dict[str, Any]:
    given = url("DATABASE_URL", "postgres", "postgresql", "sqlite")
    config: dict[str, Any] = environ.Env.db_url_config(given) if given else {"NAME": str(folder / "orchmon.sqlite3")}
    # Each thread keeps its connection. Their number is fixed, so there is nothing for a pool to do.
    config |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
    if given.startswith("postgres"):
        return _postgresql(config, _servers_in(given), lease)
    options = {"timeout": 60, "transaction_mode": "IMMEDIATE", "init_command": "; ".join(SQLITE_PRAGMAS)}
    return config | {"ENGINE": "orchestration.db.sqlite", "OPTIONS": options}


def _postgresql(config: dict[str, Any], servers: list[SplitResult], lease: float) -> dict[str, Any]:
    # A frozen or cut-off process must lose its locks, and notice that, well within a lease.
    timeout_ms = round(lease * 1000 / 4)
    options: dict[str, Any] = {
        "connect_timeout": max(2, timeout_ms // 1000),
        "tcp_user_timeout": max(timeout_ms, 2000),
        "keepalives_idle": max(1, timeout_ms // 1000),
        "keepalives_interval": 1,
    }
    # `db.session` applies these. The server must give up on a silent connection too, or a machine that loses
    # power in the middle of a statement would keep its locks for hours.
    session_settings = {
        "jit": "off",
        "idle_in_transaction_session_timeout": max(timeout_ms, 2000),
        "tcp_keepalives_idle": max(1, timeout_ms // 1000),
        "tcp_keepalives_interval": 2,
        "tcp_keepalives_count": 3,
        "tcp_user_timeout": max(2 * timeout_ms, 4000),
    }
    if len(servers) > 1:
        config["HOST"] = ",".join(unquote(server.hostname or "") for server in servers)
        config["PORT"] = ",".join(str(server.port or 5432) for server in servers)
        options["target_session_attrs"] = "read-write"  # Otherwise libpq would settle for a standby.
    return config | {"OPTIONS": options | config.get("OPTIONS", {}), "SESSION_SETTINGS": session_settings}
