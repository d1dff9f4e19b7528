"""The server that ORCHMON_URL and ORCHMON_TOKEN send commands to."""

import os
from urllib.parse import urlsplit

import click


def server_url() -> str:
    """Returns the console's address without a last slash, or "" if commands are to use the database."""
    url = os.environ.get("ORCHMON_URL", "").strip().rstrip("/").removesuffix("/api/v1")
    if not url and "ORCHMON_TOKEN" in os.environ:
        # A pipeline that has lost its URL must not deploy to a new, empty database and report success.
        raise click.ClickException("ORCHMON_TOKEN is set, but ORCHMON_URL is not. Set both, or neither.")
    if url and not _is_plain_address(url):
        # The value is not shown, since it may hold a password.
        raise click.ClickException("ORCHMON_URL must be the console's address, such as https://jobs.example.com.")
    return url


def _is_plain_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_server = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    has_extras = bool(parts.query or parts.fragment or parts.username or parts.password)
    return parts.scheme in ("http", "https") and has_server and not has_extras and " " not in url


def token() -> str:
    given = os.environ.get("ORCHMON_TOKEN", "").strip()
    if not given:
        raise click.ClickException("ORCHMON_URL is set, but ORCHMON_TOKEN is not. Make a token on the Account page.")
    if not (given.isascii() and given.isprintable()):
        raise click.ClickException("ORCHMON_TOKEN holds characters that no token has. Copy it again.")
    return given


def refuse_if_remote() -> None:
    """For commands with no API call. They would act on this machine's database, which is not what the user meant."""
    if server_url():
        command = click.get_current_context().command_path
        raise click.ClickException(
            f"'{command}' does not work over HTTP. Run it where the database is, without ORCHMON_URL and ORCHMON_TOKEN."
        )
