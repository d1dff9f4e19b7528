"""A workstation's sessions on PostgreSQL.

A session that falls silent in the middle of a statement is not idle, so no timeout of the server's ends it, and it
would hold its locks for hours. Each therefore carries its workstation's name, by which others can end it.
"""

from datetime import datetime
from hashlib import sha256

from django.db import connection

from orchestration.db import sql

_END = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
    AND starts_with(application_name, %s) AND xact_start < %s"""
# Such a session is waiting for the rest of a pipeline. It gets as long as one that is idle in its transaction.
_END_FROZEN = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND starts_with(application_name, 'orchmon ')
    AND state = 'active' AND wait_event = 'ClientRead'
    AND query_start < now() - nullif(current_setting('idle_in_transaction_session_timeout'), '0')::interval"""


def _label(workstation: str) -> str:
    """The name itself would not do: PostgreSQL keeps only 63 characters of ASCII."""
    return f"orchmon {sha256(workstation.encode()).hexdigest()[:12]}"


def name_mine(workstation: str) -> None:
    """For all connections that this process opens from now on."""
    if sql.POSTGRES:
        connection.settings_dict["OPTIONS"]["application_name"] = f"{_label(workstation)} {workstation}"[:63]
        connection.close()


def end_transactions(workstation: str, begun_before: datetime) -> None:
    if sql.POSTGRES:
        sql.query(_END, _label(workstation), begun_before)


def end_frozen_pipelines() -> None:
    if sql.POSTGRES:
        sql.query(_END_FROZEN)
