"""The MLflow runs of one experiment: finding, writing and deleting them."""

import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mvbench.data.digests import digest
from mvbench.errors import InputError, unknown
from mvbench.storage.client import (
    DatasetInput,
    Metric,
    MlflowException,
    MlflowRun,
    Param,
    RunTag,
    artifact_errors,
    connect,
    get_artifact_repository,
    store_errors,
)
from mvbench.storage.location import NothingStored, redacted, require_created, sqlite_path
from mvbench.storage.relocation import artifact_root, local_folder
from mvbench.storage.writers import writer_tag

Point = tuple[str, float, int]  # a metric's name, value and step

PAGE_SIZE = 1000


class MlflowRuns:
    def __init__(self, name: str, uri: str, create: bool) -> None:
        self.uri = uri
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
