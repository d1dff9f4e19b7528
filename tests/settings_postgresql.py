"""`pytest --ds=tests.settings_postgresql` runs the tests that use the database in their own process on PostgreSQL."""

import os

from tests.settings import *  # noqa: F403
from tests.settings import HOME, LEASE_SECONDS

from console import environment  # isort: skip

ON_POSTGRESQL = True
# `conftest.py` starts a private server, and fills in its port.
os.environ["ORCHMON_DATABASE_URL"] = "postgres://postgres@127.0.0.1:1/postgres"
DATABASES = {"default": environment.database(HOME, LEASE_SECONDS)}
