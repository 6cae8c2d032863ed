"""One experiment in an MLflow store: a run for each cell, and a summary run for each series."""

import json
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

from filelock import FileLock

from mvbench.cache.freshness import CodeAtHand
from mvbench.data.digests import digest
from mvbench.data.files import cache_folder
from mvbench.records import CellPosition, Results, Run, Series
from mvbench.storage import encoding, version1
from mvbench.storage.exports import series_of
from mvbench.storage.location import relocate_artifacts, sqlite_path, tracking_uri
from mvbench.storage.runs import MlflowRuns, StoredRun

_MLFLOW_STATUS = {
    "finished": "FINISHED",
    "skipped": "FINISHED",
    "failed": "FAILED",
    "timeout": "KILLED",
}
_ORDER, _UNAVAILABLE = "mvbench.order", "mvbench.unavailable"


@dataclass
class _Summary:
    series: Series  # as stored
    run: StoredRun

    @property
    def order(self) -> int:
        return int(self.run.tags[_ORDER])


class Store:
    """`save`, `summarise`, `tidy` and `other_runs` refer to what the last `read` found."""

    def __init__(
        self, name: str, uri: str | os.PathLike[str] | None = None, *, create: bool = False
    ) -> None:
        self.name, self.uri = name, tracking_uri(uri)
        self.runs = MlflowRuns(name, self.uri, create)
        self.other_runs: list[StoredRun] = []  # of mvbench, but neither cells nor summaries
        self._summaries: dict[str, _Summary] = {}  # by the key of their series
        self._superseded: list[str] = []

    def relocate(self) -> None:
        """Call it before artifacts are read or written, in case the store was copied or moved."""
        relocate_artifacts(self.uri)

    def check_writable(self) -> None:
        self.runs.check_writable(encoding.kind_tags("check"))

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keeps other commands on this host from replacing the summaries meanwhile."""
        with ExitStack() as held:
            with suppress(
                OSError
            ):  # without a cache folder, a clash costs at worst a second command
                (folder := cache_folder() / "locks").mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(folder / digest(self.uri, self.name)))
            yield

    def read(self) -> Results:
        """The latest plan of each series, and for each cell its first good run or last bad one."""
        results = Results(self.name, unavailable=self._unavailable())
        self.other_runs, self._summaries, self._superseded = [], {}, []
        summaries = []
        for run in self.runs.search():
            tags = run.tags
            if encoding.FORMAT not in tags:
                continue  # somebody else's run
            if run.status == "RUNNING":
                self._superseded += [run.run_id] if run.is_abandoned else []
                continue
            encoding.check_format(tags)
            if encoding.CELL in tags:
                self._add_cell(run, results.runs)
            elif tags.get(encoding.KIND) == "summary":
                summaries.append(run)
            else:
                self.other_runs.append(run)
        plans = [_read_series(run, results.runs) for run in summaries]
        versions = [int(run.tags[encoding.FORMAT]) for run in summaries]
        for run, series in zip(summaries, version1.upgraded_plans(plans, versions), strict=True):
            self._keep(_Summary(series, run))
        results.series = [s.series for s in sorted(self._summaries.values(), key=lambda s: s.order)]
        return results

    def checked(self, stored: Results) -> Results:
        """With a mark on each row whose code has been edited since."""
        database = sqlite_path(self.uri)
        at_hand = CodeAtHand(database.parent if database else None)
        return replace(stored, series=list(map(at_hand.checked, stored.series)))

    def save(self, planned: Iterable[Series]) -> None:
        """Record what is to run, so that an unfinished experiment can say what it lacks."""
        for series in planned:
            stored = self._summaries.get(series.key)
            if stored is None or encoding.series_tags(series) != encoding.series_tags(
                stored.series
            ):
                self._write_summary(series, shown=series)

    def note_datasets(self, named: Collection[str], unavailable: Mapping[str, str]) -> None:
        """A dataset that could not be had stays on record until a later command loads it."""
        earlier = {name: why for name, why in self._unavailable().items() if name not in named}
        causes = {name: why[:300] for name, why in (earlier | dict(unavailable)).items()}
        self.runs.tag_experiment({_UNAVAILABLE: json.dumps(causes) if causes else ""})

    def record(self, position: CellPosition, run: Run) -> None:
        self.runs.write(
            encoding.run_name(position.series, position.arm, position.repeat),
            encoding.cell_tags(position, run),
            encoding.cell_params(position, run),
            encoding.dataset_inputs(position.series),
            encoding.cell_points(run),
            run.files,
            _MLFLOW_STATUS[run.status],
        )

    def rescore(self, old: Run, new: Run) -> None:
        """MLflow cannot delete a metric, so a score that has gone becomes NaN."""
        scores = dict.fromkeys(old.scores, math.nan) | new.scores
        points = [(name, v, 0) for name, v in scores.items() if v != old.scores.get(name)]
        tags = encoding.reason_tag(new.reason) | encoding.scoring_tags(new)
        self.runs.log(old.run_id, points, tags=tags)

    def summarise(
        self, series: Series, figures: Mapping[str, float], tags: Mapping[str, str]
    ) -> None:
        """Put the figures on the series' summary run, unless they are there already."""
        tags = {**tags, encoding.RUN_NAME: encoding.run_name(series)}
        summary, status = self._summaries[series.key], _summary_status(series)
        if summary.run.params["label"] != encoding.series_params(series)["label"]:
            summary = self._write_summary(summary.series, shown=series)  # a parameter cannot change
        run, stamp = summary.run, digest(dict(figures), tags, status)
        if run.tags.get(encoding.STAMP) != stamp:
            # MLflow cannot delete a metric, so one that no longer has a value becomes NaN.
            values = dict.fromkeys(run.metrics, math.nan) | dict(figures)
            points = [(name, v, 0) for name, v in values.items() if v != run.metrics.get(name)]
            self.runs.update(run, tags | {encoding.STAMP: stamp}, points, status)

    def tidy(self) -> None:
        """Move to MLflow's bin the old plans, retried failures, doubles and half-written runs."""
        self.runs.delete(self._superseded)
        self._superseded = []

    def discard(self, run: Run) -> None:
        self.runs.delete([run.run_id])

    def artifact(self, run: Run, name: str) -> str | None:
        """None only if it is really gone."""
        return self.runs.read_file(run.run_id, name)

    def curves(self, run: Run) -> dict[str, dict[int, float]]:
        return self.runs.histories(run.run_id, encoding.CURVE)

    def _write_summary(self, series: Series, shown: Series) -> _Summary:
        earlier = self._summaries.get(series.key)
        last = max((summary.order for summary in self._summaries.values()), default=-1)
        order, params = earlier.order if earlier else last + 1, encoding.series_params(shown)
        tags = encoding.series_tags(series) | {_ORDER: str(order)}
        name, inputs = encoding.run_name(shown), encoding.dataset_inputs(series)
        run = self.runs.write(name, tags, params, inputs, status=_summary_status(shown))
        return self._keep(_Summary(series, run))

    def _keep(self, summary: _Summary) -> _Summary:
        key = summary.series.key
        if key in self._summaries:
            self._superseded.append(self._summaries[key].run.run_id)
        self._summaries[key] = summary
        return summary

    def _add_cell(self, run: StoredRun, runs: dict[str, Run]) -> None:
        new = encoding.read_run(run.run_id, run.tags, run.metrics)
        old = runs.get(new.cell)
        runs[new.cell], lost = (old, new) if old and old.reusable else (new, old)
        self._superseded += [lost.run_id] if lost else []

    def _unavailable(self) -> dict[str, str]:
        return json.loads(self.runs.experiment_tags().get(_UNAVAILABLE) or "{}")


def _summary_status(series: Series) -> str:
    """The UI gives a green tick to FINISHED, so that is for a row with all its repeats."""
    arm = series.full
    if len(arm.finished) == series.repeats:
        return "FINISHED"
    if arm.count("failed") or arm.count("timeout"):
        return "FAILED"
    return "KILLED" if arm.count("skipped") else "SCHEDULED"


def _read_series(summary: StoredRun, runs: Mapping[str, Run]) -> Series:
    tags = summary.tags
    if line := encoding.joined(encoding.IMPORT, tags):
        return series_of(json.loads(line), summary.run_id)
    fields = json.loads(encoding.joined(encoding.PLAN, tags))
    if tags[encoding.FORMAT] == "1":
        fields = version1.upgraded_fields(fields)
    return Series.model_validate(version1.with_codes(fields)).with_runs(runs)
