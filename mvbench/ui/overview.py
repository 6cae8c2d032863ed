"""What exists only for the UI: curves over the missing rate, the report, and the way to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mvbench.data.digests import digest
from mvbench.records import Series
from mvbench.storage import encoding
from mvbench.storage.client import MlflowRun
from mvbench.storage.runs import Point, Runs
from mvbench.ui.views import view_tags, where_to_look

_DESCRIPTION = "mvbench.description"
_COLOUR = "mlflow.runColor"


@dataclass(frozen=True)
class Curve:
    """One method's means over the rates of one protocol. `series` is any one of its points."""

    series: Series
    points: list[Point]
    colour: str


class Overview:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._curves: list[MlflowRun] = []
        self._reports: list[MlflowRun] = []

    def found(self, run: MlflowRun) -> None:
        kind = run.data.tags.get(encoding.KIND)
        if kind in ("curve", "report"):
            (self._curves if kind == "curve" else self._reports).append(run)

    def describe(self, text: str) -> None:
        """The user's own words, which open the experiment's description."""
        self._runs.tag_experiment({_DESCRIPTION: text[:3000]})

    def show_curves(self, curves: Sequence[Curve]) -> None:
        """A point cannot be taken out of a metric, so a curve that has changed gets a new run."""
        stored = {run.data.tags.get(encoding.STAMP): run for run in self._curves}
        current = []
        for curve in curves:
            series = curve.series
            title = f"{series.method.title}: {series.setting.title_without_rate}"
            params = encoding.curve_params(series)
            stamp = digest(title, params, curve.points, curve.colour)
            tags = encoding.kind_tags("curve") | {encoding.STAMP: stamp, _COLOUR: curve.colour}
            inputs = encoding.dataset_inputs(series)
            current.append(
                stored.get(stamp) or self._runs.write(title, tags, params, inputs, curve.points)
            )
        self._runs.delete(_ids(self._curves) - _ids(current))
        self._curves = current

    def attach_report(self, folder: Path) -> None:
        """Always to the same run, so that a link to the report stays good."""
        if not self._reports:
            self._reports.append(self._runs.write("report", encoding.kind_tags("report"), {}))
        self._runs.delete(_ids(self._reports[1:]))
        self._runs.replace_files(self._reports[0], folder)

    def show_the_way(self, metrics: Sequence[str], claims: Sequence[str]) -> None:
        """Save the views of the runs table, and list them in the experiment's description."""
        views = view_tags(metrics, claims, has_curves=bool(self._curves))
        report = self._reports[0].info.run_id if self._reports else None
        own_words = self._runs.experiment_tags().get(_DESCRIPTION, "")
        guide = where_to_look(self._runs.experiment_id, views, report, own_words)
        self._runs.tag_experiment(views | {encoding.NOTE: guide})


def _ids(runs: Sequence[MlflowRun]) -> set[str]:
    return {run.info.run_id for run in runs}
