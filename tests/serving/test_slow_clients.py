import socket
from contextlib import ExitStack

from tests.support.waiting import PATIENCE, until

# This is more than the buffers of a socket take.
LINES, LINE = 80_000, "x" * 99


def test_clients_that_stop_reading_a_log_hold_up_nobody(embedded):
    embedded.apply({"workflow": "loud", "jobs": {"a": f"for _ in $(seq {LINES}); do echo {LINE}; done"}, "steps": "a"})
    order = embedded.api("/orders", {"workflow": "loud"})["id"]
    until(lambda: embedded.api(f"/orders/{order}")["state"] == "finished", "the order")
    (run,) = embedded.items(f"/orders/{order}/runs")
    path = f"/runs/{run['id']}/log"
    request = f"GET /api/v1{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {embedded.token}\r\n\r\n"

    with ExitStack() as stalled:
        for _ in range(80):
            client = stalled.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(PATIENCE)
            client.connect(("127.0.0.1", embedded.port))
            client.sendall(request.encode())
            assert client.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
        assert embedded.healthy()
        assert embedded.api(path) == f"{LINE}\n" * LINES
