"""Verdicts and figures in plain words."""

from mvbench.records import COMPLETE_ONLY, PREVIOUS_VIEWS, Results
from mvbench.reporting.pairs import PairedComparison
from mvbench.reporting.safeness import RISK, SafenessTest
from mvbench.stats.paired import MIN_PAIRS

_PLAIN = {
    "safe": "On average, {change} costs {who} less than {margin} of {metric}, if anything.",
    "unsafe": "On average, {change} costs {who} more than {margin} of {metric}.",
    "inconclusive": "The runs do not tell whether {change} costs {who} more than {margin} of "
    "{metric}.",
    "undefined": "It cannot be tested whether {change} harms {who}.",
}


def figure(value: float | None, metric: str = "", *, signed: bool = True) -> str:
    """Scores in percentage points; a risk in its own units."""
    if value is None:
        return "-"
    sign = "+" if signed else ""
    return f"{value:{sign}.3g}" if metric == RISK else f"{round(100 * value, 2) + 0.0:{sign}.2f}"


def rounded(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def counted(number: float, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:g} {noun}s"


def p_value(p: float | None) -> str:
    return "-" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def progress(results: Results) -> list[str]:
    """What a reader must know about an experiment that is not finished."""
    if not results.series:
        return [f"The experiment '{results.name}' holds no runs of mvbench."]
    warnings, n_cells = [], len(results.planned)
    if n_waiting := results.n_waiting:
        warnings.append(
            f"The experiment is not finished: {n_waiting} of {n_cells} cells have not run yet."
        )
    if n_failed := results.n_failed:
        warnings.append(f"{n_failed} of {n_cells} cells failed or timed out.")
    return warnings + [f"{name} was not run. {why}" for name, why in results.unavailable.items()]


def plain_verdict(tested: SafenessTest, with_seed: bool = False) -> str:
    setting, points = tested.series.setting, 100 * tested.margin
    added = f"adding view {setting.view_names[-1]}"
    seed = f", seed {setting.seed}" if with_seed else ""
    samples = " on the complete samples" if tested.claim == "incomplete" else ""
    text = _PLAIN[tested.verdict].format(
        change="learning from incomplete samples" if tested.claim == "incomplete" else added,
        who=f"{tested.series.method.title} ({setting.title}{seed})",
        margin=counted(points, "point"),
        metric=tested.metric + samples,
    )
    if tested.verdict == "safe":
        share = max(each.test.loss_share_bound or 0 for each in tested.comparisons)
        text += f" Up to {share:.0%} of single runs may lose more."
    return " ".join([text, *_outdated(tested)])


def _outdated(tested: SafenessTest) -> list[str]:
    return [f"These runs are {warning}." for warning in tested.series.warnings]


def harm_beside(headline: SafenessTest, others: list[SafenessTest]) -> str:
    harmed = [f"{f.metric} ({f.samples})" for f in others if f.verdict == "unsafe"]
    if not harmed or headline.verdict == "unsafe":
        return ""
    return f"Beside the headline, unsafe on: {', '.join(harmed)}."


def subject(tested: SafenessTest) -> str:
    series = tested.series
    added = f"adding view {series.setting.view_names[-1]}"
    what = "incomplete samples" if tested.claim == "incomplete" else added
    return f"{series.method.title} on {series.setting.title}; {what}"


def sentence(tested: SafenessTest) -> str:
    """What follows the verdict's word."""
    parts = [_comparison(tested, comparison) for comparison in tested.comparisons]
    n_pairs, planned = min(c.test.n_pairs for c in tested.comparisons), tested.series.repeats
    if 0 < n_pairs < planned:
        parts.append(f"Only {n_pairs} of the {planned} planned pairs finished.")
    if lost := tested.evidence.lost_runs:
        parts.append(
            f"In {lost} repeats the run did not finish while its comparison did, "
            "which rules out a safe verdict."
        )
    elif tested.verdict == "inconclusive":
        parts.append(_advice(tested))
    if tested.verdict_holm != tested.verdict:
        parts.append(f"Holm-corrected over the method's settings: {tested.verdict_holm}.")
    if tested.repeats_raised:
        parts.append(
            f"The repeats were raised from {tested.series.first_repeats} after the first run, "
            "which makes a false verdict likelier; confirm it with a fresh --seed."
        )
    if tested.metric != RISK and tested.margin > tested.series.original_margin:
        first = 100 * tested.series.original_margin
        parts.append(f"The margin was widened from {first:g} after the first run.")
    parts += _outdated(tested)
    return " ".join(dict.fromkeys(parts))


def _comparison(tested: SafenessTest, comparison: PairedComparison) -> str:
    test, metric, against = comparison.test, tested.metric, _against(tested, comparison)
    if comparison.undefined:
        return f"No comparison with {against}: {comparison.undefined}"
    if not test.n_pairs:
        return f"No pair with {against} has finished."
    interval = f" (95% interval {figure(test.ci_low, metric)} to {figure(test.ci_high, metric)})"
    interval = interval if test.n_pairs > 1 else ""
    gain = ", a gain" if test.gain_shown else ""
    return (
        f"Against {against}, {metric} on the {tested.samples} samples changes by "
        f"{figure(test.mean_diff, metric)} points{interval}"
        f"{gain}. {test.n_beyond_margin} of {test.n_pairs} repeats lost "
        f"more than the margin of {100 * tested.margin:g}; at 95% confidence, the share of runs "
        f"that do is at most {test.loss_share_bound:.0%}."
    )


def _against(tested: SafenessTest, comparison: PairedComparison) -> str:
    if comparison.against == COMPLETE_ONLY:
        return "the complete-only run"
    return "the previous views" if comparison.against == PREVIOUS_VIEWS else "the new view alone"


def _advice(tested: SafenessTest) -> str:
    n_pairs = min(each.test.n_pairs for each in tested.comparisons)
    few = f"A verdict needs at least {MIN_PAIRS} pairs. " if n_pairs < MIN_PAIRS else ""
    if (needed := tested.repeats_needed) is None:
        return f"{few}The mean lies so near the margin that 1,000 repeats might not decide it."
    return f"{few}About {needed} repeats, with a fresh --seed, would probably decide it."
