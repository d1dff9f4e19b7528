"""The files that one run needs while it lasts."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from orchestration.worker.guardian.messages import UserIds

ENTER_ONLY = 0o711  # Others can reach a file in such a folder by its name, and neither list nor change the folder.


class Scratch:
    """Most runs need no file, so the folder is made only when the first one is written."""

    def __init__(self, parent: Path, name: str, user: UserIds | None = None) -> None:
        """With a `user`, the files are that user's, and the folder stays the worker's."""
        self.folder, self._user = f"{parent}/{name}", user
        self._exists = self._may_have_sigpipe_file = False

    def write(self, name: str, data: bytes) -> str:
        """Returns the file's path."""
        folder, self._exists = Path(self.folder), True
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(data)
            if self._user:
                os.fchown(file.fileno(), *self._user[:2])
                folder.chmod(ENTER_ONLY)
        return str(folder / name)

    def sigpipe_file(self) -> str:
        """Returns a path that bash may write to; see sigpipe.bash. Another user could not create the file."""
        if self._user:
            return self.write("sigpipe", b"")
        self._may_have_sigpipe_file = True
        return f"{self.folder}.sigpipe"

    def remove(self) -> None:
        if self._may_have_sigpipe_file:
            with suppress(OSError):
                os.unlink(f"{self.folder}.sigpipe")  # noqa: PTH108 - most runs come by here, and pathlib is slow.
        if self._exists:
            shutil.rmtree(self.folder, ignore_errors=True)
