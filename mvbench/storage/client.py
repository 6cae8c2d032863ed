"""Opening MLflow. No other module imports it."""

import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from mvbench.errors import InputError
from mvbench.storage.location import (
    check_is_sqlite,
    is_created,
    redacted,
    sqlite_path,
    tracking_uri,
)

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
# MLflow's own default retries an unreachable server for over four minutes, silently.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
# It would print each run's address on standard output, credentials included.
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"

from mlflow import MlflowClient
from mlflow.entities import Dataset as MlflowDataset
from mlflow.entities import DatasetInput, Metric, Param, RunTag
from mlflow.entities import Run as MlflowRun
from mlflow.exceptions import MlflowException
from mlflow.store import db_migrations
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.version import VERSION
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import SQLAlchemyError

__all__ = [
    "DatasetInput",
    "Metric",
    "MlflowClient",
    "MlflowDataset",
    "MlflowException",
    "MlflowRun",
    "Param",
    "RunTag",
    "get_artifact_repository",
]

_STORE_ERRORS = (MlflowException, SQLAlchemyError, OSError, ImportError)

# They log each migration, and a traceback of each error that `store_errors` then puts in one line.
for _name in ("alembic", "mlflow.store.db.utils"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


def web_app() -> Any:
    """MLflow's server, as a FastAPI application."""
    from mlflow.server.fastapi_app import app

    return app


def connect(uri: str) -> MlflowClient:
    path = sqlite_path(uri)
    with store_errors(uri):
        if path is not None and not is_created(path):
            _create(path)
        elif path is not None:
            check_is_sqlite(path)
        elif uri.partition(":")[0].partition("+")[0] in DATABASE_ENGINES:
            # MLflow would try ten times, for nearly two minutes, before it said that none answers.
            create_engine(uri, poolclass=NullPool).connect().close()
        try:
            return MlflowClient(uri)
        except MlflowException as error:
            if _is_from_newer_mlflow(error):
                raise InputError(
                    redacted(
                        f"The store {uri} was written by a newer MLflow than the installed "
                        f"{VERSION}. Upgrade MLflow: pip install -U mlflow."
                    )
                ) from None
            raise


@contextmanager
def store_errors(
    uri: str, kinds: tuple[type[Exception], ...] = _STORE_ERRORS, part: str = "store"
) -> Iterator[None]:
    """Turn a failure of the store into one line, without credentials."""
    try:
        yield
    except InputError:
        raise
    except kinds as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(redacted(f"Cannot use the {part} {uri}: {cause}")) from None


def artifact_errors(uri: str) -> AbstractContextManager[None]:
    """The library of each kind of storage raises errors of its own."""
    return store_errors(uri, (Exception,), "store's artifact folder")


def _is_from_newer_mlflow(error: MlflowException) -> bool:
    """MLflow calls every other schema out of date, also one that its migrations do not know."""
    found = re.search(r"out-of-date database schema \(found version (\w+),", str(error))
    migrations = Path(db_migrations.__file__).with_name("versions").glob("*.py")
    if found is None or found[1] == "None":
        return False
    return not any(found[1] in file.read_text("utf-8") for file in migrations)


def _create(path: Path) -> None:
    """Processes that migrate one new database together ruin it, so it is built elsewhere."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if is_created(path):
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            fresh = Path(folder, "fresh.db")
            MlflowClient(tracking_uri(fresh)).search_experiments()
            Path(shutil.copyfile(fresh, f"{path}.new")).replace(path)
