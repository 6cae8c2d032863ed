"""Means, verdicts, curves and the report, put where MLflow's UI shows them."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from mvbench.records import Results, Series, assignments
from mvbench.reporting.means import caveats, counts, moments
from mvbench.reporting.safeness import Claims, by_claim, safeness_tests
from mvbench.reporting.samples import incomplete_share, labelled_in_words
from mvbench.reporting.verdict_text import also_unsafe, beside, sentence
from mvbench.storage.encoding import NOTE, markdown_text
from mvbench.storage.store import Store
from mvbench.ui.overview import Curve, Overview
from mvbench.ui.views import BY_RATE

_LOGGED = ("n_pairs", "mean_diff", "ci_low", "ci_high", "p_safe", "p_unsafe", "loss_share_bound")
_QUESTIONS = {"incomplete": "Learning from incomplete samples", "views": "Adding the last view"}


def log_summaries(
    store: Store, results: Results, report: Path | None = None, description: str = ""
) -> None:
    """`results` are those that the store last read, as shown. `report` is a folder to attach."""
    overview = Overview(store)
    if report is not None:
        overview.attach_report(report)
    if description:
        overview.describe(description)
    by_series: dict[str, Claims] = defaultdict(list)
    for headline, others in by_claim(safeness_tests(results)):
        by_series[headline.series.key].append((headline, others))
    for series in results.series:
        found = by_series[series.key]
        store.summarise(series, _figures(series, found), _tags(series, found))
    overview.show_curves(_curves(results.series))
    metrics = dict.fromkeys(name for series in results.series for name in series.metrics)
    claims = dict.fromkeys(claim for series in results.series for claim in series.claims)
    outdated = any(series.warnings for series in results.series)
    overview.write_saved_views(list(metrics), list(claims), outdated)


def _figures(series: Series, found: Claims) -> dict[str, float]:
    figures = moments(series.full, series.metrics) | counts(series.full)
    figures["missing_samples"] = incomplete_share(series)
    for comparison in (comparison for tested, _ in found for comparison in tested.comparisons):
        logged = {name: getattr(comparison.test, name) for name in _LOGGED}
        logged["mean"], logged["mean_against"] = comparison.means
        figures |= {f"{comparison.against}/{name}": value for name, value in logged.items()}
    return {name: value for name, value in figures.items() if value is not None}


def _tags(series: Series, found: Claims) -> dict[str, str]:
    """The run's description says in words what its tags and metrics say."""
    method, paragraphs = series.method, []
    tags = {"outdated": "; ".join(series.warnings)[:1000]}
    for tested, others in found:
        tags[f"verdict.{tested.claim}"] = tested.verdict
        tags[f"verdict_holm.{tested.claim}"] = tested.verdict_holm
        tags[f"also_unsafe.{tested.claim}"] = also_unsafe(others)[:1000]
        why = markdown_text(f"{beside(tested, others)} {sentence(tested)}")
        paragraphs.append(f"**{_QUESTIONS[tested.claim]}: {tested.verdict}.** {why}")
    if method.pick and method.grid:
        tags["picked"] = assignments(method.grid)
        paragraphs.append(markdown_text(f"The best setting by {method.pick}: {tags['picked']}."))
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


def _curves(all_series: list[Series]) -> list[Curve]:
    """A step must be a whole number, so it is the rate in percent."""
    lines: dict[tuple[str, str], dict[int, Series]] = defaultdict(dict)
    for series in all_series:
        setting = series.setting
        if setting.rate is not None and series.full.finished:
            others = setting.model_copy(update={"rate": None}).key
            lines[others, series.method.title].setdefault(round(100 * setting.rate), series)
    long_enough = [line for line in lines.values() if len(line) > 1]
    return [_curve(line, number) for number, line in enumerate(long_enough)]


def _curve(line: dict[int, Series], number: int) -> Curve:
    from mvbench.reporting.figures.style import look  # late, as it loads Matplotlib

    points = [
        (name + BY_RATE, fmean(values), step)
        for step, series in sorted(line.items())
        for name in series.metrics
        if (values := series.full.values(name))
    ]
    return Curve(line[max(line)], points, look(number)["color"])
