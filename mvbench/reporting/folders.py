"""Writing a document's files into a user's folder."""

import os
from pathlib import Path

from mvbench.errors import InputError

_LEDGER = ".mvbench-files"  # the names that may be overwritten


def check_folder(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write into {folder}: name a folder that you can write to.")


def save(contents: dict[str, bytes], folder: Path) -> None:
    """The folder may be a paper's, so no file is replaced that mvbench did not write."""
    ledger = folder / _LEDGER
    try:
        ours = set(ledger.read_text("utf-8", "replace").split()) if ledger.exists() else set()
        if foreign := [name for name in contents.keys() - ours if os.path.lexists(folder / name)]:
            raise InputError(
                f"{folder / min(foreign)} was not written by mvbench, and would be overwritten. "
                "Move it, or name another folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        ledger.write_text("".join(f"{name}\n" for name in sorted(ours | contents.keys())), "utf-8")
        write_files(contents, folder)
    except OSError as error:
        raise InputError(f"Cannot write into {folder}: {error.strerror}.") from None


def write_files(contents: dict[str, bytes], folder: Path) -> None:
    for name, content in contents.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
