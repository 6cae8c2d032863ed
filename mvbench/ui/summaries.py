"""Means, verdicts, curves and the report, put where MLflow's UI shows them."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from mvbench.records import Results, assignments
from mvbench.reporting.arms import ArmRuns
from mvbench.reporting.means import caveats, counts, moments
from mvbench.reporting.safeness import SafenessTest, findings
from mvbench.reporting.sentences import sentence
from mvbench.storage.encoding import NOTE, markdown_text
from mvbench.storage.store import Store
from mvbench.ui.overview import Curve
from mvbench.ui.views import BY_RATE

_LOGGED = ("n_pairs", "mean_diff", "ci_low", "ci_high", "p_safe", "p_unsafe", "loss_share_bound")
_QUESTIONS = {"incomplete": "Learning from incomplete samples", "views": "Adding the last view"}


def publish(store: Store, contents: Results, folder: Path | None = None) -> None:
    """Refresh the summaries, and attach all that `folder` holds in place of the last report.

    `contents` is what `store.read()` last gave.
    """
    if folder is not None:
        store.overview.attach_report(folder)
    log_summaries(store, contents)


def log_summaries(store: Store, contents: Results) -> None:
    headlines: dict[str, list[SafenessTest]] = defaultdict(list)
    for finding in findings(contents):
        if finding.headline:
            headlines[finding.series.key].append(finding)
    arms = [ArmRuns.of(contents, series) for series in contents.series]
    for arm in arms:
        found = headlines[arm.series.key]
        store.summarise(arm.series, _figures(arm, found), _tags(arm, found))
    store.overview.show_curves(_curves(arms))
    metrics = dict.fromkeys(name for series in contents.series for name in series.metrics)
    claims = dict.fromkeys(claim for series in contents.series for claim in series.claims)
    store.overview.show_the_way(list(metrics), list(claims))


def _figures(arm: ArmRuns, found: list[SafenessTest]) -> dict[str, float]:
    figures = moments(arm) | counts(arm)
    for comparison in (comparison for finding in found for comparison in finding.comparisons):
        test = comparison.test
        figures |= {f"{comparison.against}/{name}": getattr(test, name) for name in _LOGGED}
    return {name: value for name, value in figures.items() if value is not None}


def _tags(arm: ArmRuns, found: list[SafenessTest]) -> dict[str, str]:
    """The run's description says in words what its tags and metrics say."""
    method, paragraphs = arm.series.method, []
    tags: dict[str, str] = {}
    for finding in found:
        tags[f"verdict.{finding.claim}"] = finding.verdict
        tags[f"verdict_holm.{finding.claim}"] = finding.verdict_holm
        why = markdown_text(sentence(finding))
        paragraphs.append(f"**{_QUESTIONS[finding.claim]}: {finding.verdict}.** {why}")
    if method.pick and method.grid:
        tags["picked"] = assignments(method.grid)
        paragraphs.append(markdown_text(f"The best setting by {method.pick}: {tags['picked']}."))
    if method.oracle:
        paragraphs.append("**Oracle:** these figures were chosen with the true labels.")
    if method.imported:
        paragraphs.append("**Imported:** these runs were made elsewhere, and have scores alone.")
    if notes := caveats(arm):
        paragraphs.append(markdown_text(f"Note: {'; '.join(notes)}"))
    return tags | {NOTE: "\n\n".join(paragraphs)}


def _curves(arms: list[ArmRuns]) -> list[Curve]:
    """A step must be a whole number, so it is the rate in percent."""
    lines: dict[tuple[str, str], dict[int, ArmRuns]] = defaultdict(dict)
    for arm in arms:
        setting = arm.series.setting
        if setting.rate is not None and arm.finished:
            others = setting.model_copy(update={"rate": None}).key
            lines[others, arm.series.method.title].setdefault(round(100 * setting.rate), arm)
    long_enough = [line for line in lines.values() if len(line) > 1]
    return [_curve(line, number) for number, line in enumerate(long_enough)]


def _curve(line: dict[int, ArmRuns], number: int) -> Curve:
    from mvbench.reporting.figures.style import look  # late, as it loads Matplotlib

    points = [
        (name + BY_RATE, fmean(values), step)
        for step, arm in sorted(line.items())
        for name in arm.series.metrics
        if (values := arm.values(name))
    ]
    return Curve(line[max(line)].series, points, look(number)["color"])
