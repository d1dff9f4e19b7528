import sys
from datetime import UTC, datetime, timedelta

import click

from . import api
from .common import Family, Id, json_option, local_principal, moment, one_of, with_database
from .output import cell, say, show_list
from .server import server_url

ROLES = one_of(["member", "viewer", "operator", "admin"])
LONGEST_PASSWORD = 4096
stdin_option = click.option("--password-stdin", is_flag=True, help="Read the password from the first line of stdin.")


def _password(from_stdin: bool) -> str | None:
    if from_stdin:
        return sys.stdin.buffer.readline(LONGEST_PASSWORD).decode("utf-8-sig").rstrip("\r\n")
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return None


@click.group(cls=Family)
def user() -> None:
    """Add users, and change their roles and passwords.

    $ orchmon user add ada --role operator
    $ orchmon user password admin
    """


@user.command()
@click.argument("name")
@click.option("--role", type=ROLES, default="viewer", show_default=True)
@stdin_option
@click.option("--no-password", is_flag=True, help="For a program, which uses only tokens.")
@with_database
def add(name: str, role: str, password_stdin: bool, no_password: bool) -> None:
    """Add a user.

    The password is asked for only on a terminal. Without one, the user can use tokens but not sign in.

    $ orchmon user add ada --role admin --password-stdin < password.txt
    $ orchmon user add prometheus --no-password
    """
    from console.accounts import users

    added = users.create_user(name, role, None if no_password else _password(password_stdin), local_principal())
    say(f"Added {added.username} as {role}{'' if added.has_usable_password() else ', with no password'}.")


@user.command("list")
@json_option
@with_database
def list_users(as_json: bool) -> None:
    """List the users."""
    from console.accounts import queries
    from console.schemas import UserRecord

    users = map(UserRecord.from_orm, queries.list_users(local_principal()))
    show_list(users, ("name", "role", "active", "last_sign_in"), as_json, "No users.")


@user.command("role")
@click.argument("name")
@click.argument("role", type=ROLES)
@with_database
def change_role(name: str, role: str) -> None:
    """Give a user another role, which also holds for their tokens."""
    from console.accounts import users

    users.set_role(users.find(name), role, local_principal())
    say(f"{name} has the role {role}.")


@user.command("password")
@click.argument("name")
@stdin_option
@with_database
def change_password(name: str, password_stdin: bool) -> None:
    """Set a user's password, and sign them out everywhere."""
    from console.accounts import users

    found = users.find(name)
    if (password := _password(password_stdin)) is None:
        raise click.UsageError("There is no terminal to ask on. Use --password-stdin.")
    users.set_password(found, password, local_principal())
    say(f"Changed the password of {name}.")


@user.command()
@click.argument("name")
@with_database
def deactivate(name: str) -> None:
    """Stop a user's sign-in and tokens from working."""
    from console.accounts import users

    users.set_active(users.find(name), False, local_principal())
    say(f"Deactivated {name}.")


@user.command()
@click.argument("name")
@with_database
def activate(name: str) -> None:
    """Let a deactivated user back in."""
    from console.accounts import users

    users.set_active(users.find(name), True, local_principal())
    say(f"Activated {name}.")


@click.group(cls=Family)
def token() -> None:
    """Make, list and revoke API tokens.

    $ TOKEN=$(orchmon token create ada --name deploy --expires 90d)
    $ orchmon token revoke 3
    """


def _expiry(ctx: click.Context, param: click.Parameter, text: str | None) -> datetime | None:
    """Takes a duration, or a day or time in the zone of whoever typed it."""
    if text is None or "-" in text:
        return moment(ctx, param, text)
    from orchestration.language.durations import parse_duration

    try:
        return datetime.now(UTC) + timedelta(seconds=parse_duration(text))
    except (ValueError, OverflowError) as error:
        raise click.BadParameter(str(error)) from None


@token.command()
@click.argument("username", metavar="[USER]", required=False)
@click.option("--name", default="", help="What it is for.")
@click.option("--expires", metavar="WHEN", callback=_expiry, help="After a duration such as 90d, or at 2027-06-30.")
def create(username: str | None, name: str, expires: datetime | None) -> None:
    """Print a new token. It cannot be shown again.

    Over HTTP, the user may be left out for a token of your own.
    """
    if not username and not server_url():
        raise click.UsageError("Name the user whose token it is to be.")
    made = api.post("/tokens", {"user": username, "name": name, "expires_at": expires})
    click.echo(made["token"])
    if made["expires_at"]:
        say(f"It expires at {cell(datetime.fromisoformat(made['expires_at']))}.")


@token.command("list")
@click.argument("username", metavar="[USER]", required=False)
@json_option
def list_tokens(username: str | None, as_json: bool) -> None:
    """List tokens, with the hour of their last use and their expiry."""
    columns = "id", "user", "name", "ending", "created_at", "used_at", "expires_at"
    show_list(api.items("/tokens", user=username), columns, as_json, "No tokens.")


@token.command()
@click.argument("number", metavar="ID", type=Id)
def revoke(number: int) -> None:
    """Revoke a token, at once."""
    api.post(f"/tokens/{number}/revoke")
    say(f"Revoked token {number}.")
