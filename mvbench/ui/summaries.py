"""Means, verdicts, curves and the report, put where MLflow's UI shows them."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from mvbench.analysis.partitions import incomplete_share, labelled_in_words
from mvbench.analysis.safeness import Claims, SafenessTest, by_claim, safeness_tests
from mvbench.analysis.scores import caveats, counts, moments, unit_of
from mvbench.records import COMPLETE_ONLY, Results, Series, assignments
from mvbench.reporting.figures.colours import colour
from mvbench.reporting.verdicts import also_unsafe, beside, sentence
from mvbench.stats.paired import sample_std
from mvbench.storage.encoding import NOTE, ROUNDED, series_params
from mvbench.storage.store import Store
from mvbench.ui.attached_report import state_of
from mvbench.ui.curves import curves_of, on_all_samples
from mvbench.ui.descriptions import markdown_text
from mvbench.ui.overview import Overview
from mvbench.ui.views import COLOUR, URGENCY, Contents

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
    finding: str = tested.verdict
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
    return 2 if also_unsafe(others) else 4 if tested.verdict == "safe" else 3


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
        paragraphs.append(f"**{_QUESTIONS[tested.claim]}: {tested.verdict}.** {why}")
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
