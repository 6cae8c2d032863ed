"""Opening MLflow. No other module imports it."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from mvbench.errors import InputError
from mvbench.storage.location import check_is_sqlite, is_created, redacted, sqlite_path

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
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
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

# They log each migration, and a traceback of each error that `store_errors` then puts in one line.
for _name in ("alembic", "mlflow.store.db.utils"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


def connect(uri: str) -> MlflowClient:
    path = sqlite_path(uri)
    with store_errors(uri):
        if path is not None and not is_created(path):
            _create(path)
        elif path is not None:
            check_is_sqlite(path)
        return MlflowClient(uri)


@contextmanager
def store_errors(uri: str) -> Iterator[None]:
    """Turn a failure of the store into one line, without credentials."""
    try:
        yield
    except (MlflowException, SQLAlchemyError, OSError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(redacted(f"Cannot use the store {uri}: {cause}")) from None


def _create(path: Path) -> None:
    """Processes that migrate one new database together ruin it, so it is built elsewhere."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if is_created(path):
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            fresh = Path(folder, "fresh.db")
            MlflowClient(f"sqlite:///{fresh.as_posix()}").search_experiments()
            Path(shutil.copyfile(fresh, f"{path}.new")).replace(path)
