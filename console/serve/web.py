"""The web server: gunicorn's threaded worker, on a socket that the command has already opened."""

import errno
import logging
import os
import socket
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.sock import create_sockets
from gunicorn.workers.gthread import ThreadWorker

from orchestration.rate_limit import RateLimitFilter
from orchestration.refusals import WrongState

from .request_pool import RequestPool

DJANGO_THREADS = 8
# Gunicorn starts its threads only as it needs them, and they only wait for sockets; see `request_pool`.
OPTIONS = {"threads": 500, "worker_connections": 1000, "graceful_timeout": 3, "keepalive": 5, "loglevel": "warning"}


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


def serve(listener: socket.socket) -> None:
    """Serves until TERM. Our supervisor replaces gunicorn's own, which would be one more process in memory."""
    _limit_outage_logging()
    application = _Application()
    config = application.cfg
    log = config.logger_class(config)
    sockets = create_sockets(config, log, [listener.detach()])
    ThreadWorker(0, os.getppid(), sockets, application, config.timeout, config, log).init_process()


def _limit_outage_logging() -> None:
    """Each open page and each health check would add lines for as long as an outage lasts."""
    logging.getLogger("console.problems").addFilter(RateLimitFilter())
    logging.getLogger("django.request").addFilter(lambda record: getattr(record, "status_code", 0) != 503)


class _Application(BaseApplication):  # type: ignore[misc]
    def load_config(self) -> None:
        for name, value in OPTIONS.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from console.wsgi import application

        return RequestPool(application, DJANGO_THREADS)
