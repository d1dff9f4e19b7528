import os
import socket

import psutil
from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
application = get_wsgi_application()

# The machine's own addresses, for `--host 0.0.0.0`. Only the web server needs them, so settings.py leaves them out.
settings.ALLOWED_HOSTS += [
    f"[{each.address}]" if each.family == socket.AF_INET6 else each.address
    for addresses in psutil.net_if_addrs().values()
    for each in addresses
    if each.family in (socket.AF_INET, socket.AF_INET6)
] + ["0.0.0.0"]
