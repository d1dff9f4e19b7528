"""Puts an import's files into a folder."""

from pathlib import Path

from orchestration.refusals import Invalid

from . import report
from .finishing import Imported


def contents_of(imported: Imported) -> dict[str, str]:
    """Returns the text of each file by its relative path, the report's too."""
    return {**{each.path: each.text for each in imported.files}, report.FILE_NAME: imported.report.as_markdown()}


def save(imported: Imported, folder: Path, overwrite: bool = False) -> None:
    """Writes nothing if a file is in the way, unless `overwrite` is given."""
    contents = {folder / path: text for path, text in contents_of(imported).items()}
    root = folder.resolve()
    for parent in {path.parent for path in contents}:
        if not parent.resolve().is_relative_to(root):
            raise Invalid(f"{parent} is a link that leads out of {folder}. Nothing is written.")
    in_the_way = [path for path in contents if path.exists() or path.is_symlink()]
    if in_the_way and not overwrite:
        others = f", and so do {len(in_the_way) - 1:,} more of the files" if len(in_the_way) > 2 else ""
        raise Invalid(f"{in_the_way[0]} exists{others}. Nothing is written. Choose another --out, or add --overwrite.")
    for path in in_the_way:
        path.unlink()  # A link is replaced, and not followed.
    for path, text in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
