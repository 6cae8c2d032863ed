"""Files: paths as users type them, the cache folder, outputs that lose nothing, and safe CSV."""

import csv
import hashlib
import io
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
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


def write_whole(contents: Mapping[Path, str | bytes]) -> None:
    """Write all of the files, with their folders, or else leave everything as it was.

    A link is written through.
    """
    try:
        with ExitStack() as undo:
            partials = {}
            for path, content in contents.items():
                if _is_stream(path):
                    path.write_bytes(_encoded(content))
                    continue
                for folder in reversed(_real(path).parents):
                    if not folder.exists():
                        folder.mkdir()
                        undo.callback(folder.rmdir)
                partial = partials[path] = _real(path).with_name(f".{uuid4().hex}.part")
                undo.callback(partial.unlink, missing_ok=True)
                partial.write_bytes(_encoded(content))
            for path, partial in partials.items():
                earlier = path.read_bytes() if path.exists() else None
                if earlier is not None:
                    shutil.copymode(path, partial)
                partial.replace(_real(path))  # Windows refuses this for a file that is open
                undo.callback(_restore, _real(path), earlier)
            undo.pop_all()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Nothing was changed.") from None


def _restore(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink()
    else:
        with replacing(path) as partial:
            partial.write_bytes(content)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises for a loop of links


def _is_stream(path: Path) -> bool:
    """Such as a pipe, which holds nothing to lose and must not be replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _encoded(content: str | bytes) -> bytes:
    return content.encode("utf-8", "replace") if isinstance(content, str) else content


LEDGER = ".mvbench-files"  # in each folder of outputs: which job wrote what, in lines of JSON


@dataclass(frozen=True)
class Job:
    """What writes a user's outputs. It replaces only its own files, and none that was edited.

    Call `check` before the work, and `write` after it.
    """

    name: str  # such as "report mine"
    source: Path | str = ""  # the store or data. A Path may move, if the outputs move with it.

    def check(self, *paths: Path, make_folders: bool = False) -> None:
        for path in paths:
            try:
                obstacle = self._obstacle(path, make_folders)
            except OSError as error:
                obstacle = f"{error.strerror}."
            if obstacle:
                raise InputError(f"Cannot write {path}: {obstacle}")

    def write(self, contents: Mapping[Path, str | bytes]) -> None:
        self.check(*contents, make_folders=True)
        ledgers: dict[Path, list[list[str]]] = {}
        for path, content in contents.items():
            if not _is_stream(path):
                ledger = _real(path).with_name(LEDGER)
                entries = ledgers.setdefault(ledger, _entries(ledger))
                new = self._entry(_real(path), hashlib.sha256(_encoded(content)).hexdigest())
                # The last one stays too, as this process may be killed before the file is replaced.
                last = [entry for entry in entries if entry[:2] == new[:2]][-1:]
                entries[:] = [entry for entry in entries if entry[0] != new[0]]
                entries += [*(entry for entry in last if entry != new), new]
        lines = {at: "".join(f"{json.dumps(e)}\n" for e in each) for at, each in ledgers.items()}
        write_whole({**lines, **contents})

    def _obstacle(self, path: Path, make_folders: bool) -> str:
        if _is_stream(path):
            return ""
        real = _real(path)
        folder = next(each for each in real.parents if os.path.lexists(each))
        if folder != real.parent and not make_folders:
            return f"there is no folder {path.parent}."
        if real.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            return "name a file in a folder that you can write to."
        if not real.exists() or real.stat().st_size == 0:
            return ""
        remedy = "Move or delete it, or write elsewhere."
        written = [entry for entry in _entries(real.with_name(LEDGER)) if entry[0] == real.name]
        if not written:
            return f"it exists, and mvbench has no record of writing it. {remedy}"
        with real.open("rb") as file:
            found = self._entry(real, hashlib.file_digest(file, "sha256").hexdigest())
        if found[1] != written[-1][1]:
            return f"it holds the output of another command, experiment or dataset. {remedy}"
        if found not in written:
            return f"it has been edited since mvbench wrote it. {remedy}"
        return "" if os.access(real, os.W_OK) else f"it is read-only. {remedy}"

    def _entry(self, path: Path, content_id: str) -> list[str]:
        """The file's name, the job and the content."""
        source = self.source
        if isinstance(source, Path):
            source = _real(source)
            with suppress(ValueError):  # on another drive
                source = Path(os.path.relpath(source, path.parent))
            source = source.as_posix()
        job = hashlib.sha256(json.dumps([self.name, source]).encode()).hexdigest()
        return [path.name, job[:16], content_id]


def _entries(ledger: Path) -> list[list[str]]:
    entries = []
    for line in ledger.read_bytes().splitlines() if ledger.is_file() else ():
        with suppress(ValueError, TypeError):  # a damaged line vouches for no file
            name, job, content_id = json.loads(line)
            entries.append([name, job, content_id])
    return entries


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
