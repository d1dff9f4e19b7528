"""Room that is kept beside a SQLite database, since even deleting rows needs some on a full disk."""

import shutil
from pathlib import Path

from django.conf import settings

from . import sql

SIZE = 16 * 2**20


def _path() -> Path:
    return Path(f"{settings.DATABASES['default']['NAME']}-reserve")


def _free_bytes() -> int:
    return shutil.disk_usage(_path().parent).free


def keep() -> None:
    """Sets the room aside, once the disk has plenty."""
    if not sql.POSTGRES and not _path().exists() and _free_bytes() > 3 * SIZE:
        _path().touch(0o600)
        _path().write_bytes(bytes(SIZE))


def release_if_needed() -> bool:
    """Gives the room up if the disk is nearly full. Returns whether it is, so that the caller writes little at once."""
    if sql.POSTGRES or _free_bytes() > 16 * SIZE:
        return False
    if _free_bytes() < SIZE:
        _path().unlink(missing_ok=True)
    return True
