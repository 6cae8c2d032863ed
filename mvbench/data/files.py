"""Files: paths as users type them, the cache folder, writing whole, and CSV that stays text."""

import csv
import io
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write, which becomes `path` once the block has ended well.

    So no reader meets half a file, and if the writing fails, an earlier file stays as it was.
    """
    partial = path.with_name(f".{uuid4().hex}.part")
    try:
        yield partial
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    """A file that the user asked for, whole or not at all. A link is written through."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # such as a pipe, which must not be replaced
            path.write_bytes(data)
        else:
            with replacing(Path(os.path.realpath(path))) as partial:
                partial.write_bytes(data)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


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
