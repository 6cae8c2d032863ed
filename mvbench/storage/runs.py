"""MLflow, which no other module imports: opening a store, and the runs of one experiment in it.

Several commands may use a store at once, and any of them may be killed.
"""

import logging
import os
import re
import socket
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

from mvbench.data.digests import digest
from mvbench.data.files import cache_folder, replacing
from mvbench.errors import InputError, unknown
from mvbench.storage.location import (
    NothingStored,
    artifact_root,
    check_is_sqlite,
    is_created,
    local_folder,
    redacted,
    require_created,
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
        kept = cache_folder() / "empty-stores" / f"mlflow-{VERSION}.db"
        try:
            content = kept.read_bytes()
        except OSError:
            content = _empty_database()
            with suppress(OSError):  # without a cache folder, each new store is built anew
                kept.parent.mkdir(parents=True, exist_ok=True)
                with replacing(kept) as partial:
                    partial.write_bytes(content)
        with replacing(path) as partial:
            partial.write_bytes(content)


def _empty_database() -> bytes:
    """By `mlflow db upgrade`, which takes a second. Unlike a client, it records no folder in it."""
    from mlflow.db import commands

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        fresh = Path(folder, "fresh.db")
        commands.main(["upgrade", tracking_uri(fresh)], standalone_mode=False)
        return fresh.read_bytes()


_WRITER = "mvbench.writer"
# Writing a run takes a fraction of a second, as it starts only once the cell has ended.
_LONGEST_WRITE_SECONDS = 3600


def writer_tag() -> dict[str, str]:
    return {_WRITER: f"{_host()}:{os.getpid()}"}


def is_abandoned(run: MlflowRun) -> bool:
    """Whether nobody will finish writing this run. Of another host's, only its age tells."""
    host, _, pid = run.data.tags.get(_WRITER, "").partition(":")
    if host == _host() and (int(pid) == os.getpid() or not _is_alive(int(pid))):
        return True
    return time.time() - run.info.start_time / 1000 > _LONGEST_WRITE_SECONDS


@contextmanager
def experiment_lock(name: str) -> Iterator[None]:
    with ExitStack() as held:
        with suppress(OSError):  # without a cache folder, a clash costs at worst a second command
            (folder := cache_folder() / "locks").mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(folder / name))
        yield


def _host() -> str:
    return digest(socket.gethostname())


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return psutil.pid_exists(pid)


Point = tuple[str, float, int]  # a metric's name, value and step

PAGE_SIZE = 1000


class MlflowRuns:
    def __init__(self, name: str, uri: str, create: bool) -> None:
        self.uri = uri
        self.n_changes = 0  # how often this object has written to the store
        if not create:
            require_created(uri)
        self.client = connect(uri)
        with store_errors(uri):
            self.experiment_id = self._find(name, create)

    def search(self) -> Iterator[MlflowRun]:
        """Every run once, the oldest first.

        A page starts at the time at which the last one ended. MLflow's own tokens are offsets,
        with which each page passes over all earlier ones again, and a run is missed when another
        command deletes one meanwhile. They serve only where a whole page shares one millisecond.
        """
        seen: set[str] = set()
        since, token = 0, None
        while True:
            with store_errors(self.uri):
                page = self.client.search_runs(
                    [self.experiment_id],
                    f"attributes.start_time >= {since}",
                    max_results=PAGE_SIZE,
                    order_by=["attributes.start_time ASC"],
                    page_token=token,
                )
            yield from (run for run in page if run.info.run_id not in seen)
            seen.update(run.info.run_id for run in page)
            if not page.token or not page:
                return
            last = page[-1].info.start_time
            since, token = last, page.token if last == since else None

    def write(
        self,
        title: str,
        tags: Mapping[str, str],
        params: Mapping[str, str],
        inputs: Sequence[DatasetInput] = (),
        points: Iterable[Point] = (),
        files: Mapping[str, str] | None = None,
        status: str = "FINISHED",
    ) -> MlflowRun:
        """A run counts only once it has ended, so one that is cut off half-written is ignored."""
        with store_errors(self.uri):
            run = self.client.create_run(
                self.experiment_id, tags={**tags, **writer_tag()}, run_name=title[:250]
            )
            self.log(run.info.run_id, points, params=params)
            if inputs:
                self.client.log_inputs(run.info.run_id, inputs)
            if files:
                self.write_files(run, files)
            self.client.set_terminated(run.info.run_id, status)
        return run

    def log(
        self,
        run_id: str,
        points: Iterable[Point] = (),
        *,
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        now = int(time.time() * 1000)
        self.n_changes += 1
        with store_errors(self.uri):
            self.client.log_batch(
                run_id,
                [Metric(name, value, now, step) for name, value, step in points],
                [Param(name, value) for name, value in (params or {}).items()],
                [RunTag(name, value) for name, value in (tags or {}).items()],
                synchronous=True,
            )

    def check_writable(self, tags: Mapping[str, str]) -> None:
        """Write a run and a file as for a cell, so that no cell is computed in vain."""
        with store_errors(self.uri):
            run = self.client.create_run(self.experiment_id, tags={**tags, **writer_tag()})
        try:
            self.write_files(run, {"check.txt": ""})
            self.clear_files(run)
        finally:
            self.delete([run.info.run_id])

    def clear_files(self, run: MlflowRun) -> bool:
        """False where the storage cannot delete, or they are not in this experiment's folder."""
        with store_errors(self.uri):
            home = self.client.get_experiment(self.experiment_id).artifact_location
        if not run.info.artifact_uri.startswith(home):
            return False
        with suppress(Exception):
            files = get_artifact_repository(run.info.artifact_uri, self.uri)
            for old in files.list_artifacts():
                files.delete_artifacts(old.path)
            return not files.list_artifacts()
        return False

    def upload(self, run: MlflowRun, folder: str) -> None:
        # The client would read the whole run back, only to learn this address.
        with artifact_errors(run.info.artifact_uri):
            get_artifact_repository(run.info.artifact_uri, self.uri).log_artifacts(folder)

    def read_file(self, run_id: str, name: str) -> str | None:
        """None only if the storage answers that there is no such file."""
        with store_errors(self.uri):
            address = self.client.get_run(run_id).info.artifact_uri
        with artifact_errors(address), tempfile.TemporaryDirectory() as folder:
            if (local := local_folder(address)) is not None:
                with suppress(FileNotFoundError):
                    return (local / name).read_text("utf-8", "replace")
                return None
            files = get_artifact_repository(address, self.uri)
            if name not in {file.path for file in files.list_artifacts()}:
                return None
            return Path(files.download_artifacts(name, folder)).read_text("utf-8", "replace")

    def delete(self, run_ids: Iterable[str]) -> None:
        """Move the runs to MLflow's bin."""
        for run_id in run_ids:
            self.n_changes += 1
            with suppress(MlflowException):  # another command may have been first
                self.client.delete_run(run_id)

    def experiment_tags(self) -> dict[str, str]:
        with store_errors(self.uri):
            return self.client.get_experiment(self.experiment_id).tags

    def tag_experiment(self, tags: Mapping[str, str]) -> None:
        present = self.experiment_tags()
        with store_errors(self.uri):
            for name, value in tags.items():
                if present.get(name, "") != value:
                    self.n_changes += 1
                    self.client.set_experiment_tag(self.experiment_id, name, value)

    def write_files(self, run: MlflowRun, files: Mapping[str, str]) -> None:
        with store_errors(self.uri), tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_bytes(text.encode("utf-8", "replace"))
            self.upload(run, folder)

    def _find(self, name: str, create: bool) -> str:
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None and create:
            path = sqlite_path(self.uri)
            artifacts = path and artifact_root(path) / digest(name)
            try:
                return self.client.create_experiment(
                    name,
                    artifacts.as_uri() if artifacts else None,
                    # Without this, the UI opens on its pages for language models.
                    {"mlflow.experimentKind": "custom_model_development"},
                )
            except MlflowException:  # another command may have been first
                if (experiment := self.client.get_experiment_by_name(name)) is None:
                    raise
        if experiment is None:
            names = [e.name for e in self.client.search_experiments() if e.experiment_id != "0"]
            error = unknown("experiment", name, names)
            raise NothingStored(f"{error} (The store is {redacted(self.uri)}.)")
        if experiment.lifecycle_stage != "active":
            raise InputError(
                f"The experiment '{name}' was deleted, and MLflow keeps its name. Choose "
                f"another --name, or `mlflow experiments restore -x {experiment.experiment_id}`."
            )
        return experiment.experiment_id
