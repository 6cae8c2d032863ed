"""One experiment in an MLflow store: a run for each cell, and a summary run for each series."""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mvbench.data.digests import digest
from mvbench.errors import InputError, unknown
from mvbench.fitting.cell import Outcome
from mvbench.tracking import encoding
from mvbench.tracking.client import (
    Metric,
    MlflowException,
    MlflowRun,
    Param,
    RunTag,
    connect,
    explained,
)
from mvbench.tracking.location import (
    NothingStored,
    redacted,
    require_created,
    sqlite_path,
    tracking_uri,
)
from mvbench.tracking.records import Contents, Place, Run, Series

_MLFLOW_STATUS = {
    "finished": "FINISHED",
    "skipped": "FINISHED",
    "failed": "FAILED",
    "timeout": "KILLED",
}
_SUMMARY_DIGEST = "mvbench.summary"
_ORDER = "mvbench.order"


class Store:
    def __init__(
        self, name: str, uri: str | os.PathLike[str] | None = None, *, create: bool = False
    ) -> None:
        self.name, self.uri = name, tracking_uri(uri)
        if not create:
            require_created(self.uri)
        self.client = connect(self.uri)
        with explained(self.uri):
            self.id = self._find(create)
        self._summaries: dict[str, list[MlflowRun]] = {}  # by series, the newest last
        self._superseded: list[str] = []

    def read(self) -> Contents:
        """The latest plan of each series, and for each cell its first good run or last bad one."""
        contents = Contents(self.name)
        self._summaries, self._superseded = {}, []
        series: dict[str, Series] = {}
        for run in sorted(self._search(), key=lambda run: (run.info.start_time, run.info.run_id)):
            tags = run.data.tags
            if encoding.FORMAT not in tags or run.info.status == "RUNNING":
                continue  # somebody else's run, or one that is still being written
            encoding.check_format(tags)
            if tags[encoding.KIND] == "summary":
                found = encoding.read_series(tags)
                series[found.key] = found
                self._summaries.setdefault(found.key, []).append(run)
                continue
            new = encoding.read_run(run.info.run_id, tags, run.data.metrics)
            old = contents.runs.get(tags[encoding.CELL])
            kept, lost = (old, new) if old and old.status in ("finished", "skipped") else (new, old)
            contents.runs[tags[encoding.CELL]] = kept
            self._superseded += [lost.run_id] if lost else []
        contents.series = [series[key] for key in sorted(series, key=self._order)]
        return contents

    def plan(self, planned: Sequence[Series], contents: Contents) -> None:
        """Record what is to run, so that an unfinished experiment can say what it lacks."""
        stored = {series.key: series for series in contents.series}
        for position, series in enumerate(planned, len(stored)):
            earlier = stored.get(series.key)
            series = series if earlier is None else series.succeeding(earlier)
            if series != earlier:
                order = position if earlier is None else self._order(series.key)
                self._write(
                    f"summary: {series.method.title}: {series.setting.title}",
                    encoding.series_tags(series) | {_ORDER: str(order)},
                    encoding.series_params(series),
                )

    def record(self, cell: str, place: Place, outcome: Outcome) -> None:
        scores = [(name, value, 0) for name, value in outcome.scores.items()]
        files = outcome.tables | ({"traceback.txt": outcome.traceback} if outcome.traceback else {})
        self._write(
            place.title,
            encoding.cell_tags(cell, place, outcome),
            encoding.cell_params(place),
            [*scores, *encoding.curve_points(outcome.curves)],
            files,
            _MLFLOW_STATUS[outcome.status],
        )

    def add_scores(self, run: Run, metrics: Sequence[str], scores: Mapping[str, float]) -> None:
        with explained(self.uri):
            tags = encoding.metrics_tag([*run.metrics, *metrics])
            self._log(run.run_id, [(name, value, 0) for name, value in scores.items()], {}, tags)

    def summarise(
        self, series: Series, figures: Mapping[str, float], tags: Mapping[str, str]
    ) -> None:
        """Put the figures on the series' summary run, unless they are there already."""
        run, stamp = self._summaries[series.key][-1], digest(dict(figures), dict(tags))
        if run.data.tags.get(_SUMMARY_DIGEST) != stamp:
            points = [(name, value, 0) for name, value in figures.items()]
            with explained(self.uri):
                self._log(run.info.run_id, points, {}, {**tags, _SUMMARY_DIGEST: stamp})

    def describe(self, text: str) -> None:
        with explained(self.uri):
            self.client.set_experiment_tag(self.id, "mlflow.note.content", text[:4000])

    def tidy(self) -> None:
        """Move to MLflow's bin what the last `read` found replaced: old plans, retried failures."""
        old_plans = [run.info.run_id for runs in self._summaries.values() for run in runs[:-1]]
        for run_id in [*old_plans, *self._superseded]:
            with suppress(MlflowException):  # another command may have been first
                self.client.delete_run(run_id)

    def discard(self, run: Run) -> None:
        with explained(self.uri):
            self.client.delete_run(run.run_id)

    def artifact(self, run: Run, name: str) -> str | None:
        with suppress(MlflowException, OSError), tempfile.TemporaryDirectory() as folder:
            return Path(self.client.download_artifacts(run.run_id, name, folder)).read_text("utf-8")
        return None

    def _order(self, key: str) -> int:
        return int(self._summaries[key][-1].data.tags[_ORDER])

    def _find(self, create: bool) -> str:
        experiment = self.client.get_experiment_by_name(self.name)
        if experiment is None and create:
            path = sqlite_path(self.uri)
            # Beside the database rather than in the working folder, where MLflow would put them.
            artifacts = path and (path.with_name(f"{path.stem}-artifacts") / digest(self.name))
            try:
                return self.client.create_experiment(
                    self.name, artifacts.as_uri() if artifacts else None
                )
            except MlflowException:  # another command may have been first
                if (experiment := self.client.get_experiment_by_name(self.name)) is None:
                    raise
        if experiment is None:
            names = [e.name for e in self.client.search_experiments() if e.experiment_id != "0"]
            error = unknown("experiment", self.name, names)
            raise NothingStored(f"{error} (The store is {redacted(self.uri)}.)")
        if experiment.lifecycle_stage != "active":
            raise InputError(
                f"The experiment '{self.name}' was deleted, and MLflow keeps its name. Choose "
                f"another --name, or `mlflow experiments restore -x {experiment.experiment_id}`."
            )
        return experiment.experiment_id

    def _search(self) -> Iterator[MlflowRun]:
        seen, token = set(), None
        while True:
            with explained(self.uri):
                # Oldest first: runs that another command adds meanwhile shift no page.
                page = self.client.search_runs(
                    [self.id], order_by=["attributes.start_time ASC"], page_token=token
                )
            yield from (run for run in page if run.info.run_id not in seen)
            seen |= {run.info.run_id for run in page}
            if not (token := page.token):
                return

    def _write(
        self,
        title: str,
        tags: Mapping[str, str],
        params: Mapping[str, str],
        points: Iterable[tuple[str, float, int]] = (),
        files: Mapping[str, str] | None = None,
        status: str = "FINISHED",
    ) -> None:
        """A run counts only once it has ended, so one that is cut off half-written is ignored."""
        with explained(self.uri):
            run_id = self.client.create_run(
                self.id, tags=dict(tags), run_name=title[:250]
            ).info.run_id
            self._log(run_id, points, params, {})
            if files:
                with tempfile.TemporaryDirectory() as folder:
                    for name, text in files.items():
                        Path(folder, name).write_bytes(text.encode("utf-8", "replace"))
                    self.client.log_artifacts(run_id, folder)
            self.client.set_terminated(run_id, status)

    def _log(
        self,
        run_id: str,
        points: Iterable[tuple[str, float, int]],
        params: Mapping[str, str],
        tags: Mapping[str, str],
    ) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            [Metric(name, value, now, step) for name, value, step in points],
            [Param(name, value) for name, value in params.items()],
            [RunTag(name, value) for name, value in tags.items()],
            synchronous=True,
        )
