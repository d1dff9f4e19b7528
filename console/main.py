"""The `orchmon` command. Jobs call it in loops, so their commands are told apart before anything heavy is loaded."""

import sys

from orchestration.worker.jobs import client


def main() -> None:
    if client.is_for_the_worker(sys.argv[1:]):
        sys.exit(client.call(sys.argv[1:]))
    from console.cli import cli

    cli(prog_name="orchmon")
