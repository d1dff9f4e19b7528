import atexit
import socket
import time

import psutil

PATIENCE = 45  # Only a failing test waits for this many seconds.


def until(condition, what="the condition", seconds=PATIENCE, every=0.03):
    """Calls `condition` until it returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(every)
    return found


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_port():
    """Reserves a port for a server that binds with SO_REUSEADDR. On Linux it is ours until this process ends."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if psutil.LINUX:
        atexit.register(holder.close)
    else:
        holder.close()  # On other systems, the reservation would keep the server out too.
    return port


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
