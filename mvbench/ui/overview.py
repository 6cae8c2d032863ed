"""What exists only for the UI: curves over the missing rate, the report, and saved views."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from mvbench.data.digests import digest
from mvbench.records import FULL
from mvbench.storage import encoding
from mvbench.storage.client import MlflowRun
from mvbench.storage.store import Store
from mvbench.ui import attached_report
from mvbench.ui.curves import Curve
from mvbench.ui.views import CHART, COLOUR, MODE, REPORT, Contents, view_tags, where_to_look

_DESCRIPTION = "mvbench.description"
_CURVE_KINDS = ("curve", "comparison-curve")


class Overview:
    def __init__(self, store: Store) -> None:
        self._runs = store.runs
        self._curves = [
            run for run in store.other_runs if run.data.tags[encoding.KIND] in _CURVE_KINDS
        ]
        self._charts: dict[str, str] = {}
        self._report_is_outdated = False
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
            setting, arm = series.setting, "" if curve.arm == FULL else f" {curve.arm}"
            title = f"{series.method.title}{arm}: {setting.title_without_rate}"
            params = encoding.curve_params(series, curve.arm)
            stamp = digest(title, params, curve.points, curve.colour, curve.chart)
            tags = encoding.kind_tags(_CURVE_KINDS[curve.arm != FULL])
            tags |= {encoding.STAMP: stamp, COLOUR: curve.colour, CHART: curve.chart}
            self._charts[curve.chart] = f"{setting.title_without_rate}, seed {setting.seed}"
            inputs = encoding.dataset_inputs(series)
            current.append(
                stored.get(stamp) or self._runs.write(title, tags, params, inputs, curve.points)
            )
        self._runs.delete(_ids(self._curves) - _ids(current))
        self._curves = current

    def attach_report(self, folder: Path, state: str) -> None:
        """To the same run where its files can be replaced, so that a link to it stays good."""
        kept = [run for run in self._reports[:1] if self._runs.clear_files(run)]
        report = kept[0] if kept else self._runs.write("report", encoding.kind_tags("report"), {})
        date, page = f"{datetime.now(UTC):%Y-%m-%d at %H:%M} UTC", folder / attached_report.FILE
        page.write_text(attached_report.dated(page.read_text("utf-8"), date), "utf-8")
        self._runs.upload(report, str(folder))
        tags = {encoding.STAMP: state, encoding.NOTE: f"Written on {date}.", "outdated": ""}
        self._runs.log(report.info.run_id, tags=tags)
        self._runs.delete(_ids(self._reports) - _ids([report]))
        self._reports = [report]

    def check_report(self, state: str) -> None:
        """Mark the attached report if the experiment is no longer in the state that it shows."""
        for report in self._reports[:1]:
            run_id, tags = report.info.run_id, report.data.tags
            self._report_is_outdated = (
                bool(tags.get("outdated")) or tags.get(encoding.STAMP) != state
            )
            if self._report_is_outdated and not tags.get("outdated"):
                if html := self._runs.read_file(run_id, attached_report.FILE):
                    self._runs.write_files(
                        report, {attached_report.FILE: attached_report.marked_outdated(html)}
                    )
                note = f"**{attached_report.OUTDATED}** {tags.get(encoding.NOTE, '')}"
                self._runs.log(run_id, tags={"outdated": "true", encoding.NOTE: note})

    def write_saved_views(self, contents: Contents) -> None:
        """Save the views of the runs table, and list them in the experiment's description."""
        views = view_tags(contents, self._charts)
        own_words = self._runs.experiment_tags().get(_DESCRIPTION, "")
        guide = where_to_look(self._runs.experiment_id, views, self._report_links(), own_words)
        self._runs.tag_experiment(views | {encoding.NOTE: guide})

    def _report_links(self) -> dict[str, tuple[str, str]]:
        if not self._reports:
            return {}
        run, experiment = self._reports[0].info.run_id, self._runs.experiment_id
        name = "Report (outdated)" if self._report_is_outdated else "Report"
        what = "the tables and figures of the last `mvbench report`."
        files = f"#/experiments/{experiment}/runs/{run}/artifacts/{attached_report.FILE}?{MODE}"
        if self._runs.uri.startswith(("http://", "https://")):  # not served by `mvbench ui`
            return {name: (files, what)}
        return {name: (f"{REPORT}/{run}", what), "Files": (files, "the report in every format.")}


def _ids(runs: Sequence[MlflowRun]) -> set[str]:
    return {run.info.run_id for run in runs}
