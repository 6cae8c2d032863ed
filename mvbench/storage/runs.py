"""MLflow, which no other module imports: opening a store, and the runs of one experiment in it.

Several commands may use a store at once, and any of them may be killed. MLflow is imported late,
as that takes over a second, and reading a store that has not changed does without it.
"""

import logging
import os
import re
import socket
import sqlite3
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

import psutil
from filelock import FileLock
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import SQLAlchemyError

from mvbench.data.digests import digest
from mvbench.data.files import cache_folder, replacing
from mvbench.errors import InputError, unknown
from mvbench.storage.location import (
    KeptSearch,
    NothingStored,
    artifact_root,
    check_is_sqlite,
    is_created,
    local_folder,
    redacted,
    require_created,
    sqlite_path,
)
from mvbench.workers import seldom_collecting

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment
    from mlflow.entities import Run as MlflowRun

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
# MLflow's own default retries an unreachable server for over four minutes, silently.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
# It would print each run's address on standard output, credentials included.
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"

# They log each migration, and a traceback of each error that `store_errors` then puts in one line.
for _name in ("alembic", "mlflow.store.db.utils"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)

Point = tuple[str, float, int]  # a metric's name, value and step
Input = tuple[str, ...]  # a dataset's name, digest, kind of source, source, schema and profile

PAGE_SIZE = 1000

_WRITER = "mvbench.writer"
# Writing a run takes a fraction of a second, as it starts only once the cell has ended.
_LONGEST_WRITE_SECONDS = 3600


def web_app() -> tuple[Any, str]:
    """MLflow's server, as a FastAPI application, and the HTML of the one page that it serves."""
    from mlflow.server import app as flask_app
    from mlflow.server.fastapi_app import app

    return app, Path(flask_app.static_folder or "", "index.html").read_text("utf-8")


def experiments_with(uri: str, tag: str) -> "list[Experiment]":
    """Those in which a run has the tag, the most recent first."""
    client, has_tag = connect(uri), f"tags.`{tag}` != ''"
    with store_errors(uri):
        found = client.search_experiments(order_by=["last_update_time DESC"])
        return [e for e in found if client.search_runs([e.experiment_id], has_tag, max_results=1)]


@seldom_collecting()
def connect(uri: str) -> "MlflowClient":
    from mlflow import MlflowClient, MlflowException
    from mlflow.store.db.db_types import DATABASE_ENGINES
    from mlflow.version import VERSION

    path = sqlite_path(uri)
    with store_errors(uri):
        if path is not None and not is_created(path):
            _create(path, VERSION)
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
    uri: str, kinds: tuple[type[Exception], ...] = (), part: str = "store"
) -> Iterator[None]:
    """Turn a failure of the store into one line, without credentials."""
    from mlflow import MlflowException

    kinds = kinds or (MlflowException, SQLAlchemyError, OSError, ImportError)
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


def _is_from_newer_mlflow(error: Exception) -> bool:
    """MLflow calls every other schema out of date, also one that its migrations do not know."""
    from mlflow.store import db_migrations

    found = re.search(r"out-of-date database schema \(found version (\w+),", str(error))
    migrations = Path(db_migrations.__file__).with_name("versions").glob("*.py")
    if found is None or found[1] == "None":
        return False
    return not any(found[1] in file.read_text("utf-8") for file in migrations)


def _create(path: Path, mlflow_version: str) -> None:
    """Processes that migrate one new database together ruin it, so it is built elsewhere."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if is_created(path):
            return
        kept = cache_folder() / "empty-stores" / f"mlflow-{mlflow_version}.db"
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

    # In memory, as each of its hundreds of steps would wait for the disk.
    address = f"file:{uuid4().hex}?mode=memory&cache=shared"
    with closing(sqlite3.connect(address, uri=True)) as database:
        commands.main(["upgrade", f"sqlite:///{address}&uri=true"], standalone_mode=False)
        return database.serialize()


@dataclass(frozen=True)
class StoredRun:
    """What mvbench reads of an MLflow run."""

    run_id: str
    status: str
    start_time: int  # in milliseconds
    artifact_uri: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float]

    @classmethod
    def of(cls, run: "MlflowRun") -> Self:
        info, data = run.info, run.data
        facts = info.run_id, info.status, info.start_time, info.artifact_uri
        return cls(*facts, data.tags, data.params, data.metrics)

    @property
    def is_abandoned(self) -> bool:
        """Whether nobody will finish writing this run. Of another host's, only its age tells."""
        host, _, pid = self.tags.get(_WRITER, "").partition(":")
        if host == _host() and (int(pid) == os.getpid() or not _is_alive(int(pid))):
            return True
        return time.time() - self.start_time / 1000 > _LONGEST_WRITE_SECONDS


def _host() -> str:
    return digest(socket.gethostname())


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return psutil.pid_exists(pid)


class MlflowRuns:
    def __init__(self, name: str, uri: str, create: bool) -> None:
        self.uri = uri
        if not create:
            require_created(uri)
        self._kept = KeptSearch(uri, digest(name, list(StoredRun.__annotations__)))
        if experiment := self._kept.experiment():
            self.experiment_id: str = experiment["id"]
        else:
            with store_errors(uri):
                self.experiment_id = self._find(name, create)

    @cached_property
    def client(self) -> "MlflowClient":
        return connect(self.uri)

    def search(self) -> Iterator[StoredRun]:
        """Every run once, the oldest first."""
        if self._kept.experiment():
            yield from (StoredRun(**fields) for fields in self._kept.runs())
            return
        with self._kept.renewing() as keep:
            keep({"id": self.experiment_id, "tags": self.experiment_tags()})
            for run in self._pages():
                keep(vars(run))
                yield run

    def keep_search(self) -> None:
        """Bring the kept search up to date, if this kind of store has one."""
        if self._kept.state() and not self._kept.experiment():
            for _ in self.search():
                pass

    def _pages(self) -> Iterator[StoredRun]:
        """A page starts at the time at which the last one ended.

        MLflow's own tokens are offsets, with which each page passes over all earlier ones again,
        and a run is missed when another command deletes one meanwhile. They serve only where a
        whole page shares one millisecond.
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
            runs = [StoredRun.of(run) for run in page]
            yield from (run for run in runs if run.run_id not in seen)
            seen.update(run.run_id for run in runs)
            if not page.token or not page:
                return
            last = runs[-1].start_time
            since, token = last, page.token if last == since else None

    def write(
        self,
        title: str,
        tags: Mapping[str, str],
        params: Mapping[str, str],
        inputs: Sequence[Input] = (),
        points: Iterable[Point] = (),
        files: Mapping[str, str] | None = None,
        status: str = "FINISHED",
    ) -> StoredRun:
        """A run counts only once it has ended, so one that is cut off half-written is ignored."""
        from mlflow.entities import Dataset, DatasetInput

        run = self._start(tags, title[:250])
        with store_errors(self.uri):
            self.log(run.run_id, points, params=params)
            if inputs:
                self.client.log_inputs(run.run_id, [DatasetInput(Dataset(*i)) for i in inputs])
            if files:
                self.write_files(run, files)
            self.client.set_terminated(run.run_id, status)
        return replace(run, status=status, params=dict(params))

    def update(
        self,
        run: StoredRun,
        tags: Mapping[str, str],
        points: Iterable[Point] = (),
        status: str = "FINISHED",
    ) -> None:
        """A tag without text is removed, as the UI would show its bare name like a label."""
        with store_errors(self.uri):
            if status != run.status:
                self.client.set_terminated(run.run_id, status, run.start_time)
            for name in (name for name in run.tags if tags.get(name) == ""):
                self.client.delete_tag(run.run_id, name)
        changed = {name: text for name, text in tags.items() if text and text != run.tags.get(name)}
        self.log(run.run_id, points, tags=changed)

    def log(
        self,
        run_id: str,
        points: Iterable[Point] = (),
        *,
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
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
        run = self._start(tags)
        try:
            self.write_files(run, {"check.txt": ""})
            self.clear_files(run)
        finally:
            self.delete([run.run_id])

    def clear_files(self, run: StoredRun) -> bool:
        """False where the storage cannot delete, or they are not in this experiment's folder."""
        with store_errors(self.uri):
            home = self.client.get_experiment(self.experiment_id).artifact_location
        if not run.artifact_uri.startswith(home):
            return False
        with suppress(Exception):
            files = self._files(run.artifact_uri)
            for old in files.list_artifacts():
                files.delete_artifacts(old.path)
            return not files.list_artifacts()
        return False

    def upload(self, run: StoredRun, folder: str) -> None:
        # The client would read the whole run back, only to learn this address.
        with artifact_errors(run.artifact_uri):
            self._files(run.artifact_uri).log_artifacts(folder)

    def histories(self, run_id: str, prefix: str) -> dict[str, dict[int, float]]:
        """The values by step of the metrics whose names start so, by the rest of their names."""
        with store_errors(self.uri):
            return {
                name.removeprefix(prefix): {
                    point.step: point.value
                    for point in self.client.get_metric_history(run_id, name)
                }
                for name in sorted(self.client.get_run(run_id).data.metrics)
                if name.startswith(prefix)
            }

    def read_file(self, run_id: str, name: str) -> str | None:
        """None only if the storage answers that there is no such file."""
        with store_errors(self.uri):
            address = self.client.get_run(run_id).info.artifact_uri
        with artifact_errors(address), tempfile.TemporaryDirectory() as folder:
            if (local := local_folder(address)) is not None:
                with suppress(FileNotFoundError):
                    return (local / name).read_text("utf-8", "replace")
                return None
            files = self._files(address)
            if name not in {file.path for file in files.list_artifacts()}:
                return None
            return Path(files.download_artifacts(name, folder)).read_text("utf-8", "replace")

    def delete(self, run_ids: Iterable[str]) -> None:
        """Move the runs to MLflow's bin."""
        for run_id in run_ids:
            from mlflow import MlflowException

            with suppress(MlflowException):  # another command may have been first
                self.client.delete_run(run_id)

    def experiment_tags(self) -> dict[str, str]:
        if experiment := self._kept.experiment():
            return experiment["tags"]
        with store_errors(self.uri):
            return self.client.get_experiment(self.experiment_id).tags

    def tag_experiment(self, tags: Mapping[str, str]) -> None:
        """A tag without text is removed."""
        present = self.experiment_tags()
        for name, value in tags.items():
            if present.get(name, "") != value:
                with store_errors(self.uri):
                    if value:
                        self.client.set_experiment_tag(self.experiment_id, name, value)
                    else:
                        self.client.delete_experiment_tag(self.experiment_id, name)

    def write_files(self, run: StoredRun, files: Mapping[str, str]) -> None:
        with store_errors(self.uri), tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_bytes(text.encode("utf-8", "replace"))
            self.upload(run, folder)

    def _start(self, tags: Mapping[str, str], title: str | None = None) -> StoredRun:
        tags = {**tags, _WRITER: f"{_host()}:{os.getpid()}"}
        with store_errors(self.uri):
            run = self.client.create_run(self.experiment_id, tags=tags, run_name=title)
        return StoredRun.of(run)

    def _files(self, address: str) -> Any:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(address, self.uri)

    def _find(self, name: str, create: bool) -> str:
        from mlflow import MlflowException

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
