"""The web server: gunicorn, on a socket that is already ours."""

import errno
import socket
from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication

from orchestration.refusals import WrongState

THREADS = 8


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise WrongState(
                f"Port {port} on {host} is in use. Stop what has it, or choose another with --port."
            ) from None
        raise WrongState(f"Cannot listen on {host}, port {port}: {str(error.strerror).partition(' (')[0]}.") from None


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket, processes: int = 1, in_each: Callable[[], None] = lambda: None) -> None:
        self.options = {
            "bind": f"fd://{listener.detach()}",
            "workers": processes,
            "worker_class": "gthread",
            "threads": THREADS,
            "graceful_timeout": 3,
            "keepalive": 5,
            "loglevel": "warning",
            "control_socket_disable": True,
            "preload_app": True,
            "post_fork": lambda _server, _worker: in_each(),
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from console.wsgi import application

        return application
