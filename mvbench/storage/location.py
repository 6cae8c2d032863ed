"""Where the store and its artifacts are, and what was last found in it.

The artifacts of a SQLite store lie beside it, wherever it is copied or moved. MLflow records their
absolute addresses and has no call that changes one, so after a move the database is updated
directly. Its UI and its client then find the files too.
"""

import gzip
import json
import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

from sqlalchemy import URL, make_url

from mvbench.data.digests import digest
from mvbench.data.files import cache_folder, replacing, user_path
from mvbench.errors import InputError

_SQLITE = "sqlite:///"


class NothingStored(InputError):
    """There is no such store, or no such experiment in it."""


def tracking_uri(given: str | os.PathLike[str] | None) -> str:
    """The address to use. A plain path that ends in .db or .sqlite means a SQLite file."""
    uri = os.fspath(given or os.environ.get("MLFLOW_TRACKING_URI") or "mlflow.db")
    if "://" not in uri and uri.endswith((".db", ".sqlite", ".sqlite3")):
        return _sqlite_uri(Path(uri))
    if not uri.startswith(_SQLITE):
        return uri
    text, mark, query = uri.removeprefix(_SQLITE).partition("?")
    # An address should escape a % in a folder's name, but is often put together without that.
    as_typed = user_path(text)
    path = as_typed if as_typed.parent.is_dir() else sqlite_path(uri) or as_typed
    return _sqlite_uri(path) + mark + query


def sqlite_path(uri: str) -> Path | None:
    return Path(make_url(uri).database or "") if uri.startswith(_SQLITE) else None


def _sqlite_uri(path: Path) -> str:
    return URL.create("sqlite", database=user_path(path).absolute().as_posix()).render_as_string()


def is_created(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def require_created(uri: str) -> None:
    """Reading must not leave an empty store behind in the wrong folder."""
    if (path := sqlite_path(uri)) is not None and not is_created(path):
        raise NothingStored(
            f"There is no store at {path}. Run an experiment first, or name the store "
            "with --tracking-uri."
        )


def check_is_sqlite(path: Path) -> None:
    # MLflow would try ten times, waiting longer each time, before it said so.
    try:
        with path.open("rb") as file:
            start = file.read(15)
    except OSError as error:
        raise InputError(f"Cannot use the store {path}: {error.strerror}.") from None
    if start != b"SQLite format 3":
        raise InputError(f"{path} is not a SQLite database. Name another with --tracking-uri.")


def redacted(text: str) -> str:
    """The text without the credentials of any address in it."""
    text = re.sub(r"(?<=://)[^/\s]*@", "***@", text)
    return re.sub(r"(?i)([?&](?:password|passwd|pwd|token|secret)=)[^&\s]*", r"\1***", text)


_OUR_FOLDER = re.compile(r".+-artifacts/[0-9a-f]{16}")


def artifact_root(database: Path) -> Path:
    """Beside the database rather than in the working folder, where MLflow would put them."""
    database = database.resolve()
    return database.with_name(f"{database.stem}-artifacts")


def local_folder(address: str) -> Path | None:
    if address.startswith("file:"):
        parts = urlparse(address)
        share = "" if parts.netloc in ("", "localhost") else f"//{unquote(parts.netloc)}"
        return Path(share + url2pathname(parts.path))
    return Path(url2pathname(address)) if address.startswith("/") else None


def relocate_artifacts(uri: str) -> None:
    """Point the experiments, and the runs whose files came along, to the store's present folder."""
    path = sqlite_path(uri)
    if path is None or not is_created(path):
        return
    try:
        with closing(sqlite3.connect(path, timeout=20)) as database, database:
            _relocate(database, artifact_root(path))
    except sqlite3.Error as error:
        raise InputError(f"Cannot use the store {path}: {error}.") from None


def _relocate(database: sqlite3.Connection, root: Path) -> None:
    experiments = database.execute("SELECT experiment_id, artifact_location FROM experiments")
    for experiment_id, location in experiments.fetchall():
        if (home := _new_home(local_folder(location or ""), root)) is None:
            continue
        if home.as_uri() != location:
            change = "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?"
            database.execute(change, (home.as_uri(), experiment_id))
        query = "SELECT run_uuid, artifact_uri FROM runs WHERE experiment_id = ?"
        for run_id, address in database.execute(query, (experiment_id,)).fetchall():
            if address.startswith(f"{home.as_uri()}/") or not (old := local_folder(address)):
                continue
            if new := _new_run_folder(old, home, root):
                change = "UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?"
                database.execute(change, (new.as_uri(), run_id))


def _new_home(old: Path | None, root: Path) -> Path | None:
    """None for a folder that the user chose, unless it has come along with the store."""
    if old is None:
        return None
    tail = "/".join(old.parts[-2:])
    if _OUR_FOLDER.fullmatch(tail):
        return root / old.name
    return root.parent / tail if (root.parent / tail).is_dir() else None


def _new_run_folder(old: Path, home: Path, root: Path) -> Path | None:
    """None if its files stayed behind, where they can still be read."""
    in_home = home.joinpath(*old.parts[-2:])
    under_old_name = root.parent.joinpath(*old.parts[-4:])  # the database was renamed
    with suppress(OSError):
        for folder in (in_home, under_old_name, old):
            if folder.is_dir():
                return None if folder == old else folder
    return in_home


class KeptSearch:
    """What MLflow last answered about an experiment. It serves while the database is unchanged.

    It lies in the cache folder, as lines of JSON: the database's state, the experiment, its runs.
    """

    def __init__(self, uri: str, key: str) -> None:
        self._database = sqlite_path(uri)
        self._file = cache_folder() / "searches" / f"{digest(uri, key)}.jsonl.gz"
        self._lines: list[bytes] = []
        with suppress(OSError, EOFError, zlib.error):  # absent or damaged, it is made anew
            self._lines = gzip.decompress(self._file.read_bytes()).splitlines()

    def state(self) -> str | None:
        """Another one after every write. None for a store of which that cannot be told."""
        if self._database is None:
            return None
        try:
            with self._database.open("rb") as file:
                header, facts = file.read(100), os.fstat(file.fileno())
        except OSError:
            return None
        # The header counts the commits, unless byte 18 says that they go to a write-ahead log.
        if header[18:19] != b"\x01":
            return None
        return digest(header.hex(), facts.st_ino, facts.st_size, facts.st_mtime_ns)

    def experiment(self) -> dict[str, Any] | None:
        """None if nothing is kept, or the database has changed since."""
        state = self.state()
        is_current = state and self._lines and json.loads(self._lines[0]) == state
        return json.loads(self._lines[1]) if is_current else None

    def runs(self) -> Iterator[dict[str, Any]]:
        return map(json.loads, self._lines[2:])

    @contextmanager
    def renewing(self) -> Iterator[Callable[[Any], None]]:
        """Give it the experiment, then each run. A write meanwhile leaves it outdated at once."""
        state, lines = self.state(), []

        def keep(fields: Any) -> None:
            if state:
                lines.append(json.dumps(fields).encode())

        self._lines = []
        keep(state)
        yield keep
        self._lines = lines
        if state:
            with suppress(OSError):  # without a cache folder, each command asks MLflow
                self._file.parent.mkdir(parents=True, exist_ok=True)
                with replacing(self._file) as partial:
                    partial.write_bytes(gzip.compress(b"\n".join(lines), compresslevel=1))
