"""The files that one run needs while it lasts."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


class Scratch:
    """Most runs need no file, so the folder is made only when the first one is written."""

    def __init__(self, parent: Path, name: str) -> None:
        self.folder = f"{parent}/{name}"
        self._exists = False
        # Bash may create this file; see sigpipe.bash. It lies beside the folder, so that it does not depend on it.
        self.sigpipe_file = f"{self.folder}.sigpipe"

    def write(self, name: str, data: bytes) -> str:
        """Returns the file's path."""
        folder, self._exists = Path(self.folder), True
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
        return str(folder / name)

    def remove(self) -> None:
        with suppress(OSError):
            os.unlink(self.sigpipe_file)  # noqa: PTH108 - every run comes by here, and pathlib is slow.
        if self._exists:
            shutil.rmtree(self.folder, ignore_errors=True)
