"""For tests that use the database in their own process: SQLite, unless TEST_DATABASE_URL names a PostgreSQL."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("ORCHMON_")]:
    del os.environ[name]  # never the developer's own installation
os.environ["ORCHMON_HOME"] = tempfile.mkdtemp(prefix="orchmon-tests-")
os.environ["ORCHMON_DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
atexit.register(shutil.rmtree, os.environ["ORCHMON_HOME"], ignore_errors=True)

from console.settings import *  # noqa: E402, F403
from console.settings import DATABASES, HOME  # noqa: E402

if not os.environ["ORCHMON_DATABASE_URL"]:
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
ALLOWED_HOSTS = ["*"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
