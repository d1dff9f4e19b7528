"""A TCP proxy on loopback, to cut a process off from a server."""

import socket
import struct
import threading
from contextlib import contextmanager, suppress

ABORT = struct.pack("ii", 1, 0)  # With this SO_LINGER, closing a socket sends a reset.


class Proxy:
    """`with Proxy(port) as proxy` forwards from `proxy.port`."""

    def __init__(self, port):
        self._target, self._listener = ("127.0.0.1", port), socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._flowing, self._refusing = set(), threading.Event(), False
        self._flowing.set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._refusing = True
        for each in (self._listener, *self._sockets.copy()):
            _abort(each)
        self._listener.close()

    def url_for(self, url):
        return url.replace(f":{self._target[1]}/", f":{self.port}/")

    @contextmanager
    def black_hole(self):
        """Nothing passes and nothing fails. What was sent meanwhile arrives afterwards."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    @contextmanager
    def reset(self):
        """Every connection breaks, and so does each new one."""
        self._refusing = True
        for each in self._sockets.copy():
            _abort(each)
        try:
            yield
        finally:
            self._refusing = False

    def filter(self, data, to_server):
        """Returns what to pass on. A subclass can pass on less, or raise OSError to break the connection."""
        return data

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client):
        with client, socket.socket() as server:
            self._sockets.add(client)
            if not self._refusing and server.connect_ex(self._target) == 0:
                answers = threading.Thread(target=self._forward, args=(server, client, False), daemon=True)
                answers.start()
                self._forward(client, server, True)
                answers.join()
            self._sockets.discard(client)

    def _forward(self, source, sink, to_server):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 16)) and self._flowing.wait():
                sink.sendall(self.filter(data, to_server))
        self._flowing.wait()
        for each in (source, sink):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def _abort(connection):
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, ABORT)
        connection.shutdown(socket.SHUT_RD)  # This wakes its reader, which closes it.
