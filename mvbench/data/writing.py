"""Writing a file that the user asked for."""

import os
from pathlib import Path

from mvbench.errors import InputError


def write_whole(path: Path, text: str) -> None:
    """If the writing fails, an earlier file stays as it was."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(text.encode())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
