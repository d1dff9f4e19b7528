"""The `orchmon` command. Its modules import Django only inside their commands, so that help starts at once."""

from .group import cli

__all__ = ["cli"]
