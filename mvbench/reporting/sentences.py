"""Verdicts and figures in plain words."""

from mvbench.records import COMPLETE_ONLY, PREVIOUS_VIEWS, Results
from mvbench.reporting.safeness import RISK, Comparison, SafenessTest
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
    sign = "+" * signed
    return f"{value:{sign}.3g}" if metric == RISK else f"{round(100 * value, 2) + 0.0:{sign}.2f}"


def p_value(p: float | None) -> str:
    return "-" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def progress(contents: Results) -> list[str]:
    """What a reader must know about an experiment that is not finished."""
    if not contents.series:
        return [f"The experiment '{contents.name}' holds no runs of mvbench."]
    warnings, n_cells = [], len(contents.planned)
    if n_waiting := contents.n_waiting:
        warnings.append(
            f"The experiment is not finished: {n_waiting} of {n_cells} cells have not run yet."
        )
    if n_failed := contents.n_failed:
        warnings.append(f"{n_failed} of {n_cells} cells failed or timed out.")
    return warnings + [f"{name} was not run. {why}" for name, why in contents.unavailable.items()]


def plain_verdict(finding: SafenessTest, with_seed: bool = False) -> str:
    setting, points = finding.series.setting, 100 * finding.margin
    added = f"adding view {setting.view_names[-1]}"
    seed = f", seed {setting.seed}" * with_seed
    text = _PLAIN[finding.verdict].format(
        change="learning from incomplete samples" if finding.claim == "incomplete" else added,
        who=f"{finding.series.method.title} ({setting.title}{seed})",
        margin=f"{points:g} point{'s' * (points != 1)}",
        metric=finding.metric + " on the complete samples" * (finding.claim == "incomplete"),
    )
    if finding.verdict == "safe":
        share = max(each.test.loss_share_bound or 0 for each in finding.comparisons)
        text += f" Up to {share:.0%} of single runs may lose more."
    return text


def harm_beside(headline: SafenessTest, others: list[SafenessTest]) -> str:
    harmed = [f"{f.metric} ({f.samples})" for f in others if f.verdict == "unsafe"]
    if not harmed or headline.verdict == "unsafe":
        return ""
    return f"Beside the headline, unsafe on: {', '.join(harmed)}."


def subject(finding: SafenessTest) -> str:
    series = finding.series
    added = f"adding view {series.setting.view_names[-1]}"
    what = "incomplete samples" if finding.claim == "incomplete" else added
    return f"{series.method.title} on {series.setting.title}; {what}"


def sentence(finding: SafenessTest) -> str:
    """What follows the verdict's word."""
    parts = [_comparison(finding, comparison) for comparison in finding.comparisons]
    n_pairs, planned = min(c.test.n_pairs for c in finding.comparisons), finding.series.repeats
    if 0 < n_pairs < planned:
        parts.append(f"Only {n_pairs} of the {planned} planned pairs finished.")
    if lost := finding.evidence.lost_runs:
        parts.append(
            f"In {lost} repeats the run did not finish while its comparison did, "
            "which rules out a safe verdict."
        )
    elif finding.verdict == "inconclusive":
        parts.append(_advice(finding))
    if finding.verdict_holm != finding.verdict:
        parts.append(f"Holm-corrected over the method's settings: {finding.verdict_holm}.")
    if finding.repeats_raised:
        parts.append(
            f"The repeats were raised from {finding.series.first_repeats} after the first run, "
            "which makes a false verdict likelier; confirm it with a fresh --seed."
        )
    if finding.metric != RISK and finding.margin > finding.series.original_margin:
        first = 100 * finding.series.original_margin
        parts.append(f"The margin was widened from {first:g} after the first run.")
    if finding.series.outdated:
        parts.append("These runs are of an earlier version of the method.")
    return " ".join(dict.fromkeys(parts))


def _comparison(finding: SafenessTest, comparison: Comparison) -> str:
    test, metric, against = comparison.test, finding.metric, _against(finding, comparison)
    if comparison.undefined:
        return f"No comparison with {against}: {comparison.undefined}"
    if not test.n_pairs:
        return f"No pair with {against} has finished."
    interval = f" (95% interval {figure(test.ci_low, metric)} to {figure(test.ci_high, metric)})"
    return (
        f"Against {against}, {metric} on the {finding.samples} samples changes by "
        f"{figure(test.mean_diff, metric)} points{interval * (test.n_pairs > 1)}"
        f"{', a gain' * test.gain_shown}. {test.n_beyond_margin} of {test.n_pairs} repeats lost "
        f"more than the margin of {100 * finding.margin:g}; at 95% confidence, the share of runs "
        f"that do is at most {test.loss_share_bound:.0%}."
    )


def _against(finding: SafenessTest, comparison: Comparison) -> str:
    if comparison.against == COMPLETE_ONLY:
        return "the complete-only run"
    return "the previous views" if comparison.against == PREVIOUS_VIEWS else "the new view alone"


def _advice(finding: SafenessTest) -> str:
    n_pairs = min(each.test.n_pairs for each in finding.comparisons)
    few = f"A verdict needs at least {MIN_PAIRS} pairs. " * (n_pairs < MIN_PAIRS)
    if (needed := finding.repeats_needed) is None:
        return f"{few}The mean lies so near the margin that 1,000 repeats might not decide it."
    return f"{few}About {needed} repeats, with a fresh --seed, would probably decide it."
