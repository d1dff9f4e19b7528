"""Prints how many queries each request takes: `python -m benchmarks.queries REQUESTS`, beside an installation.

REQUESTS is a JSON list of pairs, each a path and its headers. The views run in this process, where their queries show.
"""

import json
import sys
from unittest.mock import patch

from orchestration.startup import open_database


def count(requests):
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from console.accounts import users
    from orchestration.db import sql

    client = Client(HTTP_HOST="127.0.0.1")
    client.force_login(users.find("admin"))

    def queries(path, headers):
        with patch.object(sql, "query", wraps=sql.query) as plain, CaptureQueriesContext(connection) as captured:
            assert client.get(path, headers=headers).status_code == 200, path
        return len(captured) + plain.call_count

    # Take the least of three, since a first visit also reads definitions, and polls share some reads for a moment.
    return [min(queries(*request) for _ in range(3)) for request in requests]


if __name__ == "__main__":
    open_database()
    print(json.dumps(count(json.loads(sys.argv[1]))))
