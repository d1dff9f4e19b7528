"""Mail: when it goes (`digests`), what it says (`letters`), and how it reaches the server (`server`)."""

from .server import check_server

__all__ = ["check_server"]
