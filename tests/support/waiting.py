import atexit
import socket
import time

import psutil

PATIENCE = 45  # only a failing test waits this long


def until(look, what="the condition", seconds=PATIENCE, every=0.03):
    """Returns the first true thing that `look` gives."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(every)
    return found


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_port():
    """Closed until a server binds it with SO_REUSEADDR. Linux gives it to nobody else while this process lives."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if psutil.LINUX:
        atexit.register(holder.close)
    else:
        holder.close()  # here it would keep the server out too
    return port


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
