"""Writing a file that the user asked for."""

import os
import shutil
from pathlib import Path

from mvbench.errors import InputError


def write_whole(path: Path, text: str) -> None:
    """If the writing fails, an earlier file stays as it was. A link is written through."""
    try:
        if path.exists() and not path.is_file():  # such as a pipe, which must not be replaced
            path.write_bytes(text.encode())
        else:
            _replace(Path(os.path.realpath(path)), text.encode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _replace(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(content)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
