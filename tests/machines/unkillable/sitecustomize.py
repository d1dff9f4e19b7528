"""With this folder on PYTHONPATH, a process with UNKILLABLE in its environment refuses signals.

That is how a process of another user behaves, and the tests cannot count on having a second user.
"""

import os
from contextlib import suppress

import psutil

from orchestration.worker.guardian import processes


def refusing(send):
    def send_unless_protected(pid, number):
        with suppress(psutil.Error):
            if number and "UNKILLABLE" in psutil.Process(pid).environ():
                raise PermissionError
        send(pid, number)

    return send_unless_protected


os.kill, os.killpg = refusing(os.kill), refusing(os.killpg)
processes.KILL_PATIENCE = 0.2
