"""What exists only for the UI: curves over the missing rate, the report, and saved views."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mvbench.data.digests import digest
from mvbench.records import Series
from mvbench.storage import encoding
from mvbench.storage.client import MlflowRun
from mvbench.storage.runs import Point
from mvbench.storage.store import Store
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
    def __init__(self, store: Store) -> None:
        self._runs = store.runs
        self._curves = [run for run in store.other_runs if run.data.tags[encoding.KIND] == "curve"]
        self._reports = [
            run for run in store.other_runs if run.data.tags[encoding.KIND] == "report"
        ]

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
        """To the same run where its files can be replaced, so that a link to it stays good."""
        kept = [run for run in self._reports[:1] if self._runs.clear_files(run)]
        report = kept[0] if kept else self._runs.write("report", encoding.kind_tags("report"), {})
        self._runs.upload(report, str(folder))
        self._runs.delete(_ids(self._reports) - _ids([report]))
        self._reports = [report]

    def write_saved_views(
        self, metrics: Sequence[str], claims: Sequence[str], outdated: bool
    ) -> None:
        """Save the views of the runs table, and list them in the experiment's description."""
        views = view_tags(metrics, claims, has_curves=bool(self._curves), has_outdated=outdated)
        report = self._reports[0].info.run_id if self._reports else None
        own_words = self._runs.experiment_tags().get(_DESCRIPTION, "")
        guide = where_to_look(self._runs.experiment_id, views, report, own_words)
        self._runs.tag_experiment(views | {encoding.NOTE: guide})


def _ids(runs: Sequence[MlflowRun]) -> set[str]:
    return {run.info.run_id for run in runs}
