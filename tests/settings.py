"""For tests that use the database in their own process. These settings give them SQLite."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("ORCHMON_")]:
    del os.environ[name]  # The tests must never reach the developer's own installation.
os.environ["ORCHMON_HOME"] = tempfile.mkdtemp(prefix="orchmon-tests-")
atexit.register(shutil.rmtree, os.environ["ORCHMON_HOME"], ignore_errors=True)

from console.settings import *  # noqa: E402, F403
from console.settings import DATABASES, HOME  # noqa: E402

ON_POSTGRESQL = False
DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
ALLOWED_HOSTS = ["*"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
