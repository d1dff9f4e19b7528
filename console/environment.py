"""Reads the ORCHMON_* variables. A bad value is refused with its name."""

import math
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured


def text(name: str) -> str:
    return os.environ.get(f"ORCHMON_{name}", "").strip()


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
        if not given or (urlsplit(given).scheme in schemes and urlsplit(given).port != 0):
            return given
    # The value is not shown, since it may hold a password.
    starts = " or ".join(f"{scheme}://" for scheme in schemes)
    raise ImproperlyConfigured(f"ORCHMON_{name} must be a valid URL that starts with {starts}")


def hosts(own: str | None) -> list[str]:
    """The base URL's host and those of ORCHMON_ALLOWED_HOSTS, as a Host header spells them."""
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
            # Linked into place whole, so that processes starting together agree on one key.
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
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ImproperlyConfigured(f"ORCHMON_TIME_ZONE must be a zone such as Europe/Berlin, not '{name}'.") from None
    return name


def broker_url() -> str:
    return url("BROKER_URL", "redis", "rediss", "redis+socket")


def database(folder: Path, lease: float) -> dict[str, Any]:
    given = url("DATABASE_URL", "postgres", "postgresql", "sqlite")
    config: dict[str, Any] = environ.Env.db_url_config(given) if given else {"NAME": str(folder / "orchmon.sqlite3")}
    # Each thread keeps its connection. Their number is fixed, so there is nothing for a pool to do.
    config |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
    if given.startswith("postgres"):
        # A frozen or cut-off process must lose its locks, and notice that, well within a lease.
        patience = round(lease * 1000 / 4)
        session = f"-c idle_in_transaction_session_timeout={max(patience, 2000)} -c jit=off"
        # The server's end gives up too, or a machine that loses power in mid-statement would keep its locks for hours.
        session += f" -c tcp_keepalives_idle={max(1, patience // 1000)} -c tcp_keepalives_interval=2"
        session += f" -c tcp_keepalives_count=3 -c tcp_user_timeout={max(2 * patience, 4000)}"
        options = {"connect_timeout": max(2, patience // 1000), "tcp_user_timeout": max(patience, 2000)}
        options |= {"keepalives_idle": max(1, patience // 1000), "keepalives_interval": 1}
        theirs = config.get("OPTIONS", {})
        config["OPTIONS"] = options | theirs | {"options": f"{session} {theirs.get('options', '')}".strip()}
    else:
        config["ENGINE"] = "orchestration.db.sqlite"
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA journal_size_limit=67108864"
        config["OPTIONS"] = {"timeout": 60, "transaction_mode": "IMMEDIATE", "init_command": pragmas}
    return config
