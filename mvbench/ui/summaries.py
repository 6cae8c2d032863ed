"""Means, verdicts, curves and the report, put where MLflow's UI shows them.

mvbench reads none of this back, except to write only what has changed.
"""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from html import escape
from pathlib import Path
from statistics import fmean

from mvbench.analysis.partitions import incomplete_share
from mvbench.analysis.safeness import Claims, SafenessTest, by_claim, safeness_tests
from mvbench.analysis.scores import counts, moments, unit_of
from mvbench.data.digests import digest
from mvbench.records import COMPLETE_ONLY, EXTENDED, FULL, Results, Series, assignments
from mvbench.reporting.style import colour, paler
from mvbench.reporting.verdicts import also_unsafe, beside, marked, sentence
from mvbench.reporting.wording import caveats, labelled_in_words
from mvbench.stats.paired import sample_std
from mvbench.storage import encoding
from mvbench.storage.encoding import NOTE, ROUNDED, series_params
from mvbench.storage.runs import Point, StoredRun
from mvbench.storage.store import Store
from mvbench.ui.views import (
    BY_RATE,
    CHART,
    COLOUR,
    MODE,
    REPORT,
    REPORT_FILE,
    URGENCY,
    Contents,
    markdown_text,
    view_tags,
    where_to_look,
)

_LOGGED = ("n_pairs", "mean_diff", "ci_low", "ci_high", "p_safe", "p_unsafe", "loss_share_bound")
_QUESTIONS = {"incomplete": "Learning from incomplete samples", "views": "Adding the last view"}


def log_summaries(
    store: Store, results: Results, report: Path | None = None, description: str = ""
) -> None:
    """`results` are those that the store last read, as shown. `report` is a folder to attach."""
    overview = Overview(store)
    if report is not None:
        overview.attach_report(report, state_of(results))
    else:
        overview.check_report(state_of(results))
    if description:
        overview.describe(description)
    by_series: dict[str, Claims] = defaultdict(list)
    for headline, others in by_claim(safeness_tests(results)):
        by_series[headline.series.key].append((headline, others))
    for series in results.series:
        found = by_series[series.key]
        store.summarise(series, _figures(series, found), _tags(series, found))
    overview.show_curves(curves_of(results.series))
    overview.write_saved_views(_contents(results.series))


def _contents(all_series: list[Series]) -> Contents:
    params = [series_params(series) for series in all_series]
    names = ["dataset", "rate", "views", "view_names", "protocol", "holdout", "seed"]
    varying = [name for name in names if len({each[name] for each in params}) > 1]
    return Contents(
        list(dict.fromkeys(name for series in all_series for name in series.metrics)),
        list(dict.fromkeys(claim for series in all_series for claim in series.claims)),
        list(dict.fromkeys([*names[:2], *varying])),
        any(series.warnings for series in all_series),
    )


def _figures(series: Series, found: Claims) -> dict[str, float]:
    figures = moments(series.full, series.metrics) | counts(series.full)
    figures["missing_samples"] = incomplete_share(series)
    for name, values in _complete_only(series).items():
        figures[f"{COMPLETE_ONLY}/{name}_mean"] = fmean(values)
        figures[f"{COMPLETE_ONLY}/{name}_std"] = sample_std(values)
    for comparison in (comparison for tested, _ in found for comparison in tested.comparisons):
        logged = {name: getattr(comparison.test, name) for name in _LOGGED}
        logged["mean"], logged["mean_against"] = comparison.means
        figures |= {f"{comparison.against}/{name}": value for name, value in logged.items()}
    return {name: value for name, value in figures.items() if value is not None}


def _complete_only(series: Series) -> dict[str, list[float]]:
    metrics = series.metrics if COMPLETE_ONLY in series.arms else {}
    return {m: values for m in metrics if (values := on_all_samples(series, COMPLETE_ONLY, m))}


def _rounded(series: Series) -> dict[str, str]:
    """MLflow shows a metric with all its digits."""
    scores = {ROUNDED + name: (name, series.full.values(name)) for name in series.metrics}
    scores |= {f"{COMPLETE_ONLY}.{m}": (m, values) for m, values in _complete_only(series).items()}
    return {
        tag: unit_of(series, name).mean_and_std(
            fmean(values) if values else None, sample_std(values)
        )
        for tag, (name, values) in scores.items()
    }


def _verdict_tags(tested: SafenessTest, others: list[SafenessTest]) -> dict[str, str]:
    also, figure = also_unsafe(others)[:1000], tested.unit.figure
    means = [each.means for each in tested.comparisons if each.repeats]
    theirs = " and ".join(figure(other) for _, other in means)
    finding = marked(tested)
    if also and tested.verdict != "unsafe":
        finding += f", but unsafe on {also}"
    tags = {
        "verdict": tested.verdict,
        "verdict_holm": tested.verdict_holm,
        "also_unsafe": also,
        "finding": finding,
        "scores": f"{figure(means[0][0])} against {theirs}" if means else "-",
    }
    return {f"{name}.{tested.claim}": text for name, text in tags.items()}


def _urgency(tested: SafenessTest, others: list[SafenessTest]) -> int:
    if tested.verdict == "unsafe":
        return 1
    if also_unsafe(others):
        return 2
    return 3 if tested.series.warnings else {"likely safe": 4, "safe": 5}.get(tested.verdict, 3)


def _tags(series: Series, found: Claims) -> dict[str, str]:
    """The run's description says in words what its tags and metrics say."""
    method, paragraphs = series.method, []
    tags = {"outdated": "; ".join(series.warnings)[:1000]} | _rounded(series)
    tags[COLOUR] = colour(method.number)
    if found:
        tags[URGENCY] = str(min(_urgency(*each) for each in found))
    for tested, others in found:
        tags |= _verdict_tags(tested, others)
        why = markdown_text(f"{beside(tested, others)} {sentence(tested)}")
        paragraphs.append(f"**{_QUESTIONS[tested.claim]}: {marked(tested)}.** {why}")
    if method.pick and method.grid:
        tags["picked"] = assignments(method.grid)
        paragraphs.append(markdown_text(f"The best setting by {method.pick}: {tags['picked']}."))
    if tuning := method.tuning:
        searched = f"{tuning.budget} by {tuning.criterion}, over {assignments(tuning.space)}"
        where = "Each cell's run has its choice as parameters, and its trials in trials.csv."
        paragraphs.append(f"**Tuned:** {markdown_text(searched)}. {where}")
    if method.oracle:
        paragraphs.append("**Oracle:** these figures were chosen with the true labels.")
    if method.imported:
        paragraphs.append("**Imported:** these runs were made elsewhere, and have scores alone.")
    if method.is_grid_point:
        paragraphs.append("**One point of a grid:** it is shown, but not ranked.")
    if labelled := labelled_in_words([series]):
        paragraphs.append(markdown_text(labelled))
    if notes := caveats(series):
        paragraphs.append(markdown_text(f"Note: {'; '.join(notes)}"))
    return tags | {NOTE: "\n\n".join(paragraphs)}


@dataclass(frozen=True)
class Curve:
    series: Series  # any one of its points
    arm: str
    points: list[Point]

    @property
    def chart(self) -> str:
        """Equal for the curves of one dataset and protocol."""
        return _chart(self.series)

    @property
    def colour(self) -> str:
        own = colour(self.series.method.number)
        return own if self.arm == FULL else paler(own)


def curves_of(all_series: list[Series]) -> list[Curve]:
    """A step must be a whole number, so it is the rate in percent."""
    lines: dict[tuple[str, str, str], dict[int, Series]] = defaultdict(dict)
    for series in all_series:
        for arm in (FULL, COMPLETE_ONLY):
            if series.setting.rate is not None and arm in series.arms and series.arms[arm].finished:
                line = lines[_chart(series), series.method.title, arm]
                line.setdefault(round(100 * series.setting.rate), series)
    return [_curve(line, arm) for (*_, arm), line in lines.items() if len(line) > 1]


def on_all_samples(series: Series, arm: str, metric: str) -> list[float]:
    """Where an arm labelled only the complete ones, its clusters are extended to the rest."""
    return series.arms[arm].values(
        metric + (EXTENDED if series.arms[arm].partial and arm != FULL else "")
    )


def _chart(series: Series) -> str:
    return series.setting.model_copy(update={"rate": None}).key


def _curve(line: dict[int, Series], arm: str) -> Curve:
    points = [
        (name + BY_RATE, fmean(values), step)
        for step, series in sorted(line.items())
        for name in series.metrics
        if (values := on_all_samples(series, arm, name))
    ]
    return Curve(line[max(line)], arm, points)


_DESCRIPTION = "mvbench.description"
_CURVE_KINDS = ("curve", "comparison-curve")


class Overview:
    def __init__(self, store: Store) -> None:
        self._runs = store.runs
        self._curves = [run for run in store.other_runs if run.tags[encoding.KIND] in _CURVE_KINDS]
        self._charts: dict[str, str] = {}
        self._report_is_outdated = False
        self._reports = [run for run in store.other_runs if run.tags[encoding.KIND] == "report"]

    def describe(self, text: str) -> None:
        """The user's own words, which open the experiment's description."""
        self._runs.tag_experiment({_DESCRIPTION: text[:3000]})

    def show_curves(self, curves: Sequence[Curve]) -> None:
        """A point cannot be taken out of a metric, so a curve that has changed gets a new run."""
        stored = {run.tags.get(encoding.STAMP): run for run in self._curves}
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
        date, page = f"{datetime.now(UTC):%Y-%m-%d at %H:%M} UTC", folder / REPORT_FILE
        page.write_text(dated(page.read_text("utf-8"), date), "utf-8")
        self._runs.upload(report, str(folder))
        tags = {encoding.STAMP: state, encoding.NOTE: f"Written on {date}.", "outdated": ""}
        self._runs.log(report.run_id, tags=tags)
        self._runs.delete(_ids(self._reports) - _ids([report]))
        self._reports = [report]

    def check_report(self, state: str) -> None:
        """Mark the attached report if the experiment is no longer in the state that it shows."""
        for report in self._reports[:1]:
            run_id, tags = report.run_id, report.tags
            self._report_is_outdated = (
                bool(tags.get("outdated")) or tags.get(encoding.STAMP) != state
            )
            if self._report_is_outdated and not tags.get("outdated"):
                if html := self._runs.read_file(run_id, REPORT_FILE):
                    self._runs.write_files(report, {REPORT_FILE: marked_outdated(html)})
                note = f"**{OUTDATED}** {tags.get(encoding.NOTE, '')}"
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
        run, experiment = self._reports[0].run_id, self._runs.experiment_id
        name = "Report (outdated)" if self._report_is_outdated else "Report"
        what = "the tables and figures of the last `mvbench report`."
        files = f"#/experiments/{experiment}/runs/{run}/artifacts/{REPORT_FILE}?{MODE}"
        if self._runs.uri.startswith(("http://", "https://")):  # not served by `mvbench ui`
            return {name: (files, what)}
        return {name: (f"{REPORT}/{run}", what), "Files": (files, "the report in every format.")}


def _ids(runs: Sequence[StoredRun]) -> set[str]:
    return {run.run_id for run in runs}


OUTDATED = "This report is outdated: the experiment has changed since. Run `mvbench report` again."

# MLflow's frame forbids a page to follow its own links, but lets it run a script.
_SCRIPT = (
    "for (const link of document.querySelectorAll('nav a')) link.onclick = event => "
    "{ event.preventDefault(); document.querySelector(link.hash).scrollIntoView() }"
)
_POLICY = "default-src 'none';"


def state_of(results: Results) -> str:
    """Another one as soon as a report would show anything else."""
    rows = [(s.key, s.warnings, s.margin, sorted(s.metrics)) for s in results.series]
    runs = {cell: run and (run.status, run.scores) for cell, run in results.planned.items()}
    return digest(rows, runs)


def dated(html: str, date: str) -> str:
    allowed = b64encode(sha256(_SCRIPT.encode()).digest()).decode()
    html = html.replace(_POLICY, f"{_POLICY} script-src 'sha256-{allowed}';", 1)
    html = html.replace("</body>", f"<script>{_SCRIPT}</script>\n</body>", 1)
    return html.replace("</h1>", f'</h1>\n<p class="note">Written on {escape(date)}.</p>', 1)


def marked_outdated(html: str) -> str:
    warning = f'<p class="warning">{escape(OUTDATED.replace("`", ""))}</p>'
    return html if warning in html else html.replace("</h1>", f"</h1>\n{warning}", 1)
