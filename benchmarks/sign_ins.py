"""Prints the session cookies of so many new operators: `python -m benchmarks.sign_ins 200`."""

import sys
import uuid

from orchestration.startup import open_database

if __name__ == "__main__":
    open_database()
    from django.conf import settings
    from django.test import Client

    from console.models import User

    for _ in range(int(sys.argv[1])):
        client = Client()
        client.force_login(User.objects.create(username=uuid.uuid4().hex, role="operator"))
        print(f"{settings.SESSION_COOKIE_NAME}={client.cookies[settings.SESSION_COOKIE_NAME].value}")
