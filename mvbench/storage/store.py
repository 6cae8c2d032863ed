"""One experiment in an MLflow store: a run for each cell, and a summary run for each series."""

import json
import math
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager

from mvbench.data.digests import digest
from mvbench.fitting.cell import Outcome
from mvbench.records import CellPosition, Results, Run, Series
from mvbench.reporting.picks import with_picks
from mvbench.storage import encoding
from mvbench.storage.client import MlflowRun
from mvbench.storage.location import tracking_uri
from mvbench.storage.runs import Runs
from mvbench.storage.writers import is_abandoned, turn
from mvbench.ui.overview import Overview

_MLFLOW_STATUS = {
    "finished": "FINISHED",
    "skipped": "FINISHED",
    "failed": "FAILED",
    "timeout": "KILLED",
}
_ORDER, _UNAVAILABLE = "mvbench.order", "mvbench.unavailable"


class Store:
    """`plan`, `summarise`, `tidy` and `overview` act on what the last `read` found."""

    def __init__(
        self, name: str, uri: str | os.PathLike[str] | None = None, *, create: bool = False
    ) -> None:
        self.name, self.uri = name, tracking_uri(uri)
        self._runs = Runs(name, self.uri, create)
        self.client, self.id = self._runs.client, self._runs.experiment_id
        self.overview = Overview(self._runs)
        self._plans: dict[str, Series] = {}
        self._summaries: dict[str, list[MlflowRun]] = {}  # by series, the newest last
        self._superseded: list[str] = []

    def exclusive(self) -> AbstractContextManager[None]:
        """Keeps other commands on this host from replacing the summaries meanwhile."""
        return turn(digest(self.uri, self.name))

    def read(self) -> Results:
        """The latest plan of each series, and for each cell its first good run or last bad one."""
        contents = Results(self.name, unavailable=self._unavailable())
        self._plans, self._summaries, self._superseded = {}, {}, []
        self.overview = Overview(self._runs)
        newest: dict[str, str] = {}  # each method's identity in its latest plan
        for run in self._runs.search():
            tags = run.data.tags
            if encoding.FORMAT not in tags:
                continue  # somebody else's run
            if run.info.status == "RUNNING":
                self._superseded += [run.info.run_id] if is_abandoned(run) else []
                continue
            encoding.check_format(tags)
            if encoding.CELL in tags:
                self._add_cell(run, contents)
            elif tags.get(encoding.KIND) == "summary":
                series = encoding.read_series(tags)
                key = series.key
                self._plans[key] = series
                newest[series.method.title] = series.method.identity
                self._summaries.setdefault(key, []).append(run)
            else:
                self.overview.found(run)
        planned = [self._plans[key] for key in sorted(self._plans, key=self._order)]
        planned = [s.model_copy(update={"outdated": _is_outdated(s, newest)}) for s in planned]
        contents.series = with_picks(planned, contents.runs)
        return contents

    def plan(self, planned: Sequence[Series], contents: Results) -> None:
        """Record what is to run, so that an unfinished experiment can say what it lacks."""
        for position, series in enumerate(planned, len(contents.series)):
            earlier = self._plans.get(series.key)
            if earlier is not None and not series.method.imported:
                series = series.succeeding(earlier)
            if series != earlier:
                order = position if earlier is None else self._order(series.key)
                self._runs.write(
                    series.title,
                    encoding.series_tags(series) | {_ORDER: str(order)},
                    encoding.series_params(series),
                    encoding.dataset_inputs(series),
                )

    def note_datasets(self, named: Collection[str], unavailable: Mapping[str, str]) -> None:
        """A dataset that could not be had stays on record until a later command loads it."""
        earlier = {name: why for name, why in self._unavailable().items() if name not in named}
        causes = {name: why[:300] for name, why in (earlier | dict(unavailable)).items()}
        self._runs.tag_experiment({_UNAVAILABLE: json.dumps(causes) if causes else ""})

    def record(
        self,
        cell: str,
        place: CellPosition,
        outcome: Outcome,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        files = outcome.tables | ({"traceback.txt": outcome.traceback} if outcome.traceback else {})
        self._runs.write(
            place.title,
            encoding.cell_tags(cell, place, outcome, environment),
            encoding.cell_params(place),
            encoding.dataset_inputs(place.series),
            encoding.cell_points(outcome),
            files,
            _MLFLOW_STATUS[outcome.status],
        )

    def add_scores(self, run: Run, metrics: Sequence[str], scores: Mapping[str, float]) -> None:
        points = [(name, value, 0) for name, value in scores.items()]
        self._runs.log(run.run_id, points, tags=encoding.metrics_tag([*run.metrics, *metrics]))

    def summarise(
        self, series: Series, figures: Mapping[str, float], tags: Mapping[str, str]
    ) -> None:
        """Put the figures on the series' summary run, unless they are there already."""
        run, stamp = self._summaries[series.key][-1], digest(dict(figures), dict(tags))
        if run.data.tags.get(encoding.STAMP) != stamp:
            # MLflow cannot delete a metric, so one that no longer has a value becomes NaN.
            values = dict.fromkeys(run.data.metrics, math.nan) | dict(figures)
            points = [(name, value, 0) for name, value in values.items()]
            self._runs.log(run.info.run_id, points, tags={**tags, encoding.STAMP: stamp})

    def tidy(self) -> None:
        """Move to MLflow's bin the old plans, retried failures, doubles and half-written runs."""
        old_plans = [run.info.run_id for runs in self._summaries.values() for run in runs[:-1]]
        self._runs.delete([*old_plans, *self._superseded])

    def discard(self, run: Run) -> None:
        self._runs.delete([run.run_id])

    def artifact(self, run: Run, name: str) -> str | None:
        return self._runs.read_file(run.run_id, name)

    def _add_cell(self, run: MlflowRun, contents: Results) -> None:
        cell = run.data.tags[encoding.CELL]
        new = encoding.read_run(run.info.run_id, run.data.tags, run.data.metrics)
        old = contents.runs.get(cell)
        kept, lost = (old, new) if old and old.settled else (new, old)
        contents.runs[cell] = kept
        self._superseded += [lost.run_id] if lost else []

    def _unavailable(self) -> dict[str, str]:
        return json.loads(self._runs.experiment_tags().get(_UNAVAILABLE) or "{}")

    def _order(self, key: str) -> int:
        return int(self._summaries[key][-1].data.tags[_ORDER])


def _is_outdated(series: Series, newest: Mapping[str, str]) -> bool:
    if series.method.imported:
        return series.outdated_at_export
    return series.method.identity not in ("", newest[series.method.title])
