"""Paths as users type them.

The folder for what mvbench keeps between commands, outside any store.

Writing a file that the user asked for.

CSV in which users' text stays text when a spreadsheet opens it.
"""

import csv
import io
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from platformdirs import user_cache_dir

from mvbench.errors import InputError
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import DatasetEntry


def user_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path.expanduser raises for ~nobody.csv)


def names_file(text: str) -> bool:
    """Whether a user means a path by this, and not a registered dataset."""
    if catalog().has(DatasetEntry, text):
        return False
    return any(mark in text for mark in "./\\") or os.path.exists(text)  # noqa: PTH110


def cache_folder() -> Path:
    return user_path(os.environ.get("MVBENCH_CACHE") or user_cache_dir("mvbench"))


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


_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def csv_text(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """A text that would be taken for a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text)  # its \r\n ending makes it quote a lone \r too
    writer.writerows([inert(value) for value in row] for row in (header, *rows))
    return text.getvalue()


def inert(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value
