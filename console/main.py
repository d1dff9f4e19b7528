"""The `orchmon` command. Jobs call it in loops, so their commands are told apart before anything heavy is loaded."""

import atexit
import gc
import os
import sys

from orchestration.worker.jobs import client

SERVERS = {"up", "web", "worker"}


def main() -> None:
    if client.is_for_the_worker(sys.argv[1:]):
        sys.exit(client.call(sys.argv[1:]))
    if SERVERS.isdisjoint(sys.argv[1:2]):
        # Most of a command's time goes into imports, which make no garbage. A collection at its exit is no use either.
        gc.set_threshold(400_000)
        atexit.register(gc.freeze)
        # To find plugins, pydantic would read the metadata of every installed package.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from console.cli import cli

    cli(prog_name="orchmon")
