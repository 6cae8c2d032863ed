"""Where the store is."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, make_url

from mvbench.data.files import user_path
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
