"""Starts the process that makes a large forecast."""

import click

from orchestration import startup


def main() -> None:
    try:
        startup.open_database()
    except click.ClickException as error:
        raise SystemExit(f"The forecast's process has not started: {error.message}") from None

    from .forecaster import serve  # Its models can be imported only once Django is set up.

    serve()


if __name__ == "__main__":
    main()
