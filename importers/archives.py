"""Reads the files of a .zip or .tar.gz into memory. Nothing is unpacked onto a disk."""

import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator

from .sources import Place, Unreadable

MOST_ENTRIES = 100_000
_ZIP, _GZIP = b"PK", b"\x1f\x8b"
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,
)


class _TooLarge(Exception):
    pass


def is_archive(data: bytes) -> bool:
    return data.startswith((_ZIP, _GZIP))


def unpack(name: str, data: bytes, most_bytes: int, taken: int = 0) -> list[tuple[str, bytes]]:
    """Returns each file's path and content. Raises Unreadable for the whole archive if any part of it is suspect.

    Earlier archives have `taken` so many of the `most_bytes` that one import may unpack.
    """
    place, files = Place(name), list[tuple[str, bytes]]()
    try:
        if len(data) > most_bytes:
            raise _TooLarge
        entries = _zip_entries if data.startswith(_ZIP) else _tar_entries
        for path, content in entries(data, place, most_bytes - taken):
            parts = re.split(r"[/\\]", path)
            if ".." in parts or re.match(r"[/\\]|[A-Za-z]:", path):
                raise Unreadable(place, f"The archive is refused, because its entry {path!r} leaves its folder.")
            if len(files) == MOST_ENTRIES:
                raise Unreadable(place, f"The archive is refused, because it has more than {MOST_ENTRIES:,} files.")
            readable = "/".join(part for part in parts if part not in ("", ".")).encode(errors="replace").decode()
            files.append((readable, content))
    except _TooLarge:
        message = f"The archive is refused, because the import would unpack more than {most_bytes // 2**20} MB."
        raise Unreadable(place, message) from None
    except _DAMAGE:
        raise Unreadable(place, "The archive is damaged or encrypted, or is neither .zip nor .tar.gz.") from None
    return files


def _zip_entries(data: bytes, place: Place, most_bytes: int) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
        if sum(entry.file_size for entry in entries) > most_bytes:
            raise _TooLarge
        for entry in entries:
            # An entry may understate its size. Only this method unpacks no more at a time than is asked for.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Unreadable(place, "The archive is refused, because it is not compressed with Deflate.")
            with archive.open(entry) as file:
                yield entry.filename, file.read(entry.file_size + 1)


def _tar_entries(data: bytes, place: Place, most_bytes: int) -> Iterator[tuple[str, bytes]]:
    with gzip.open(io.BytesIO(data)) as file:
        plain = file.read(most_bytes + 1)
    if len(plain) > most_bytes:
        raise _TooLarge
    with tarfile.open(fileobj=io.BytesIO(plain), mode="r:") as archive:
        for entry in archive:
            if entry.isdir():
                continue
            if not entry.isfile() or entry.issparse() or not (content := archive.extractfile(entry)):
                raise Unreadable(place, f"The archive is refused, because its entry {entry.name!r} is no plain file.")
            yield entry.name, content.read()
