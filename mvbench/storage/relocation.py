"""The artifacts of a SQLite store lie beside it, wherever it is copied or moved.

MLflow records their absolute addresses and has no call that changes one, so the database is
updated directly. Its UI and its client then find the files too.
"""

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from mvbench.errors import InputError
from mvbench.storage.location import is_created, sqlite_path

_OUR_FOLDER = re.compile(r".+-artifacts/[0-9a-f]{16}")


def artifact_root(database: Path) -> Path:
    """Beside the database rather than in the working folder, where MLflow would put them."""
    database = database.resolve()
    return database.with_name(f"{database.stem}-artifacts")


def local_folder(address: str) -> Path | None:
    if address.startswith("file:"):
        return Path(url2pathname(urlparse(address).path))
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
