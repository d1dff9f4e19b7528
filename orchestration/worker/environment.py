"""The worker's own environment, split into what jobs inherit and what they must ask for."""

import os

SECRET = "ORCHMON_SECRET_"
_OWN = ("ORCHMON_", "ABAT_", "DJANGO_SETTINGS_MODULE")


def plain_environment() -> dict[str, str]:
    """Returns the environment without the product's settings and secrets."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_OWN)}


def secrets() -> dict[str, str]:
    return {name.removeprefix(SECRET): value for name, value in os.environ.items() if name.startswith(SECRET)}
