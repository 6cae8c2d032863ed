"""Means, standings, verdicts, curves and the report, put where MLflow's UI shows them.

mvbench reads none of this back, except to write only what has changed. A tag that does not apply
is given no text, which removes it.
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

from mvbench.analysis.comparison import scores_by_setting
from mvbench.analysis.partitions import incomplete_share
from mvbench.analysis.safeness import Claims, SafenessTest, by_claim, safeness_tests
from mvbench.analysis.scores import Score, SettingScores, counts, moments, unit_of
from mvbench.data.digests import digest
from mvbench.plugins.catalog import VERSION
from mvbench.records import COMPARISONS, COMPLETE_ONLY, EXTENDED, FULL, Results, Series, assignments
from mvbench.reporting.style import colour, on_light_and_dark, paler
from mvbench.reporting.verdicts import also_unsafe, beside, marked, sentence
from mvbench.reporting.wording import SHORTFALLS, caveats, labelled_in_words, score_notes
from mvbench.stats.paired import sample_std
from mvbench.storage import encoding
from mvbench.storage.encoding import NOTE, series_params
from mvbench.storage.runs import Point, StoredRun
from mvbench.storage.store import Store
from mvbench.ui.views import (
    BY_RATE,
    CHART,
    COLOUR,
    INDEX,
    MEAN,
    MODE,
    POSITION,
    REPORT_FILE,
    STD,
    URGENCY,
    Contents,
    markdown_text,
    view_tags,
    where_to_look,
)

_LOGGED = ("n_pairs", "mean_diff", "ci_low", "ci_high", "p_safe", "p_unsafe", "loss_share_bound")
_VERDICT_TAGS = ("verdict", "verdict_holm", "also_unsafe", "finding", "scores")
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
    contents = _contents(results.series)
    positions = {
        score.series.key: (score, f"{setting:05}.{row:04}")
        for setting, scores in enumerate(best_first(results))
        for row, score in enumerate(scores)
    }
    for series in results.series:
        found, (score, position) = by_series[series.key], positions[series.key]
        figures = _figures(series, found) | _rounded(series, contents.metrics[:2])
        store.summarise(series, figures, _tags(score, found) | {POSITION: position})
    overview.show_curves(curves_of(results.series))
    overview.write_saved_views(contents)


def best_first(results: Results) -> list[SettingScores]:
    """Each setting's scores by its headline metric: the ranked ones by mean, then the others."""

    def merit(score: Score) -> tuple[bool, bool, float]:
        return not score.rankable, score.mean is None, -score.sign * (score.mean or 0)

    headlines = list(dict.fromkeys(next(iter(series.metrics)) for series in results.series))
    found: dict[str, SettingScores] = {}
    for settings in scores_by_setting(results, headlines).values():
        for scores in settings:
            found.setdefault(scores[0].setting.key, sorted(scores, key=merit))
    return list(found.values())


def standing_in_words(score: Score) -> str:
    """What a report says with bold type, daggers and footnotes, in a few words."""
    outdated = " (outdated)" if score.series.warnings else ""
    if score.standing == "unranked":
        return f"not ranked{outdated}: {why_unranked(score)}"
    words = {"best": "★ best", "tied": "tied for best", "worse": "worse", "untested": "not tested"}
    if score.displaced_by:
        return f"leads, but is not marked best{outdated}"
    place = f"place {score.place}, " if score.place and score.place > 1 else ""
    return place + words[score.standing] + outdated


def why_unranked(score: Score) -> str:
    causes = {
        _lacking(score): True,
        "complete samples only": score.partial,
        f"lacks {score.metric}": not score.whole,
        "oracle": score.method.oracle,
        "point of a grid": score.method.is_grid_point,
        "degenerate": not score.rankable,
        "other data or masks": score.limit == "other-draws",
    }
    return next((words for words, holds in causes.items() if words and holds), "no rival")


def _lacking(score: Score) -> str:
    """As in `3 of 5 failed`; empty if every repeat has finished."""
    arm = score.arm
    lacking = {words: arm.count(status) for status, words in SHORTFALLS.items()}
    lacking["not run"] = arm.runs.count(None)
    return ", ".join(f"{n} of {len(arm.runs)} {words}" for words, n in lacking.items() if n)


def _contents(all_series: list[Series]) -> Contents:
    def differ_alone(name: str) -> bool:
        """Whether two settings of one dataset and count of views differ in it."""
        found = {(each["dataset"], each["views"], each.get(name)) for each in params}
        return len(found) > len({each[:2] for each in found})

    params = [series_params(series) for series in all_series]
    names = ["view_names", "protocol", "holdout", "seed"]
    names += sorted({n for each in params for n in each if n.startswith(("dataset.", "protocol."))})
    return Contents(
        list(dict.fromkeys(name for series in all_series for name in series.metrics)),
        list(dict.fromkeys(claim for series in all_series for claim in series.claims)),
        list(filter(differ_alone, names)),
        not all(series.method.imported for series in all_series),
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


def _rounded(series: Series, metrics: Sequence[str]) -> dict[str, float]:
    """MLflow shows a metric with all its digits, and does not sort by a tag's column."""
    figures = {} if series.full.partial else moments(series.full, metrics)
    return {
        form.format(name): float(unit_of(series, name).figure(value))
        for name in metrics
        for form, moment in ((MEAN, "mean"), (STD, "std"))
        if (value := figures.get(f"{name}_{moment}")) is not None
    }


def _verdict_tags(tested: SafenessTest, others: list[SafenessTest], lacking: str) -> dict[str, str]:
    also, figure = also_unsafe(others)[:1000], tested.unit.figure
    means = [each.means for each in tested.comparisons if each.repeats]
    theirs = " and ".join(figure(other) for _, other in means)
    finding = marked(tested) + (f"; {lacking}" if lacking else "")
    if also and tested.verdict != "unsafe":
        finding += f", but unsafe on {also}"
    scores = f"{tested.samples} samples: {figure(means[0][0])} against {theirs}" if means else ""
    texts = tested.verdict, tested.verdict_holm, also, finding, scores
    return {f"{tag}.{tested.claim}": text for tag, text in zip(_VERDICT_TAGS, texts, strict=True)}


def _urgency(tested: SafenessTest, others: list[SafenessTest]) -> int:
    if tested.verdict == "unsafe":
        return 1
    if also_unsafe(others):
        return 2
    return 3 if tested.series.warnings else {"likely safe": 4, "safe": 5}.get(tested.verdict, 3)


def _tags(score: Score, found: Claims) -> dict[str, str]:
    """The run's description says in words what its tags and metrics say."""
    series, method, standing = score.series, score.method, standing_in_words(score)
    tags = {f"{tag}.{claim}": "" for tag in _VERDICT_TAGS for claim in COMPARISONS}
    # Earlier releases showed the means as these.
    tags |= {f"{tag}.{name}": "" for tag in ("rounded", COMPLETE_ONLY) for name in series.metrics}
    tags |= {
        "standing": standing,
        "outdated": "; ".join(series.warnings)[:1000],
        "picked": assignments(method.grid) if method.pick else "",
        COLOUR: on_light_and_dark(colour(method.number)),
        URGENCY: str(min((_urgency(*each) for each in found), default="")),
    }
    samples = "the complete samples" if score.partial else "all samples"
    mean = f"{score.metric} on {samples}: {score.unit.mean_and_std(score.mean, score.std)}"
    paragraphs = [f"**{markdown_text(f'{mean}; {standing}')}.**"]
    for tested, others in found:
        tags |= _verdict_tags(tested, others, _lacking(score))
        why = markdown_text(f"{beside(tested, others)} {sentence(tested)}")
        paragraphs.append(f"**{_QUESTIONS[tested.claim]}: {marked(tested)}.** {why}")
    if tags["picked"]:
        paragraphs.append(markdown_text(f"The best setting by {method.pick}: {tags['picked']}."))
    if tuning := method.tuning:
        searched = f"{tuning.budget} by {tuning.criterion}, over {assignments(tuning.space)}"
        where = "Each cell's run has its choice as parameters, and its trials in trials.csv."
        paragraphs.append(f"**Tuned:** {markdown_text(searched)}. {where}")
    if method.oracle:
        paragraphs.append("**Oracle:** these figures were chosen with the true labels.")
    if method.imported:
        paragraphs.append("**Imported:** these runs were made elsewhere, and have scores alone.")
    if labelled := labelled_in_words([series]):
        paragraphs.append(markdown_text(labelled))
    if notes := dict.fromkeys([*caveats(series), *score_notes(score)]):
        paragraphs.append(markdown_text(f"Note: {'; '.join(notes)}"))
    return tags | {NOTE: "\n\n".join(paragraphs)}


@dataclass(frozen=True)
class Curve:
    series: Series  # any one of its points
    arm: str
    points: list[Point]
    whole: bool  # whether each point has all its repeats

    @property
    def chart(self) -> str:
        """Equal for the curves of one dataset and protocol."""
        return _chart(self.series)

    @property
    def colour(self) -> str:
        own = on_light_and_dark(colour(self.series.method.number))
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
    whole = all(len(series.arms[arm].finished) == series.repeats for series in line.values())
    return Curve(line[max(line)], arm, points, whole)


_DESCRIPTION, _REPLACED = "mvbench.description", "mvbench.replaced_description"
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
            lacking = "" if curve.whole else " (lacks repeats)"
            title = f"{series.method.title}{lacking}{arm}: {setting.title_without_rate}"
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
        self._runs.update(report, tags)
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
        present = self._runs.experiment_tags()
        own_words, shown = present.get(_DESCRIPTION, ""), present.get(NOTE, "")
        guide = where_to_look(self._runs.experiment_id, views, self._report_links(), own_words)
        if shown and digest(shown) != present.get(encoding.STAMP):  # someone may have edited it
            views[_REPLACED] = shown
        self._runs.tag_experiment(views | {NOTE: guide, encoding.STAMP: digest(guide)})

    def _report_links(self) -> dict[str, tuple[str, str]]:
        experiment, links = self._runs.experiment_id, {}
        is_remote = self._runs.uri.startswith(("http://", "https://"))  # not `mvbench ui`
        if not is_remote:
            links["Report"] = f"{INDEX}/{experiment}", "the tables and verdicts, always current."
        for report in self._reports[:1]:
            name = "Report" if is_remote else "Files"
            links[f"{name} (outdated)" if self._report_is_outdated else name] = (
                f"#/experiments/{experiment}/runs/{report.run_id}/artifacts/{REPORT_FILE}?{MODE}",
                "the tables and figures of the last `mvbench report -o`, in every format.",
            )
        return links


def _ids(runs: Sequence[StoredRun]) -> set[str]:
    return {run.run_id for run in runs}


OUTDATED = "This report is outdated: the experiment or mvbench has changed. Run `mvbench report`."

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
    return digest(rows, runs, VERSION)


def dated(html: str, date: str) -> str:
    allowed = b64encode(sha256(_SCRIPT.encode()).digest()).decode()
    html = html.replace(_POLICY, f"{_POLICY} script-src 'sha256-{allowed}';", 1)
    html = html.replace("</body>", f"<script>{_SCRIPT}</script>\n</body>", 1)
    return html.replace("</h1>", f'</h1>\n<p class="note">Written on {escape(date)}.</p>', 1)


def marked_outdated(html: str) -> str:
    warning = f'<p class="warning">{escape(OUTDATED.replace("`", ""))}</p>'
    return html if warning in html else html.replace("</h1>", f"</h1>\n{warning}", 1)
