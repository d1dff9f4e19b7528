"""The accounts' plain SQL. It runs for every API call, where building the query would cost more than most answers."""

from datetime import UTC, datetime
from typing import NamedTuple

from orchestration.db import sql

# It yields a row for each of the user's groups.
_TOKEN = """
    SELECT token.id, token.name, token.used_at, token.expires_at, owner.id, owner.username,
           EXISTS (SELECT 1 FROM orchestration_team WHERE NOT retired),
           (SELECT name FROM auth_group WHERE id = membership.group_id)
    FROM console_token AS token
    JOIN console_user AS owner ON owner.id = token.user_id
    LEFT JOIN console_user_groups AS membership ON membership.user_id = owner.id
    WHERE token.digest = %s AND owner.is_active"""


class FoundToken(NamedTuple):
    id: int
    name: str
    used_at: datetime | None
    expires_at: datetime | None
    user_id: int
    username: str
    there_are_teams: bool
    groups: frozenset[str]


def find_token(digest: str) -> FoundToken | None:
    """Returns None if there is no such token, or its user is deactivated."""
    rows = sql.query(_TOKEN, digest)
    if not rows:
        return None
    token_id, name, used_at, expires_at, user_id, username, there_are_teams, _ = rows[0]
    groups = frozenset(group for *_, group in rows if group)
    return FoundToken(
        token_id, name, _in_utc(used_at), _in_utc(expires_at), user_id, username, bool(there_are_teams), groups
    )


def _in_utc(moment: datetime | None) -> datetime | None:
    """Both databases give UTC, but SQLite does not say so."""
    return moment and moment.replace(tzinfo=UTC)
