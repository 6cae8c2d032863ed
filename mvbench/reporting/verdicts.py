"""Verdicts in plain words.

The verdicts as data.

What `mvbench gate` says, and why it fails.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from mvbench.analysis.comparison import PairedComparison
from mvbench.analysis.partitions import FEW, MIN_LABELLED, in_words, incomplete_share
from mvbench.analysis.rows import identifying_fields
from mvbench.analysis.safeness import Claims, SafenessTest, by_claim, safeness_tests
from mvbench.analysis.scores import RISK
from mvbench.records import COMPLETE_ONLY, NEW_VIEW, PREVIOUS_VIEWS, Results
from mvbench.reporting.wording import counted
from mvbench.stats.paired import MIN_PAIRS

_PLAIN = {
    "safe": "On average, {change} costs {who} less than {margin} of {metric}, if anything",
    "unsafe": "On average, {change} costs {who} more than {margin} of {metric}",
    "inconclusive": "The runs do not tell whether {change} costs {who} more than {margin} of "
    "{metric}",
    "undefined": "It cannot be tested whether {change} harms {who}",
}
_AGAINST = {
    COMPLETE_ONLY: "the complete-only run",
    PREVIOUS_VIEWS: "the previous views",
    NEW_VIEW: "the new view alone",
}
EXTENSION = "the complete-only clusters are extended to incomplete samples by their nearest centre"


def subject(tested: SafenessTest) -> str:
    series = tested.series
    added = f"adding view {series.setting.view_names[-1]}"
    what = "incomplete samples" if tested.claim == "incomplete" else added
    return f"{series.method.title} on {series.setting.title}; {what}"


def both_scores(tested: SafenessTest) -> str:
    """`acc 95.40 against 94.72 for the complete-only run`; empty without pairs."""
    paired, figure = [each for each in tested.comparisons if each.repeats], tested.unit.figure
    theirs = (f"{figure(each.means[1])} for {_AGAINST[each.against]}" for each in paired)
    if not paired:
        return ""
    return f"{tested.metric} {figure(paired[0].means[0])} against {' and '.join(theirs)}"


def plain_verdict(tested: SafenessTest, with_seed: bool = False) -> str:
    setting = tested.series.setting
    added = f"adding view {setting.view_names[-1]}"
    seed = f", seed {setting.seed}" if with_seed else ""
    samples = " on the complete samples" if tested.claim == "incomplete" else ""
    text = _PLAIN[tested.verdict].format(
        change="learning from incomplete samples" if tested.claim == "incomplete" else added,
        who=f"{tested.series.method.title} ({setting.title}{seed})",
        margin=tested.unit.amount(tested.margin),
        metric=tested.metric + samples,
    )
    text += f": {scores}." if (scores := both_scores(tested)) else "."
    if tested.verdict == "safe":
        share = max(each.test.loss_share_bound or 0 for each in tested.comparisons)
        text += f" Up to {share:.0%} of single runs may lose more."
    return " ".join([text, *objections(tested)])


def beside(headline: SafenessTest, others: list[SafenessTest]) -> str:
    """What else is unsafe, or that nothing looked at the incomplete samples."""
    harmed, parts = [tested for tested in others if tested.verdict == "unsafe"], []
    if harmed:
        first = next((tested for tested in harmed if tested.samples != "complete"), harmed[0])
        where = "all" if first.samples == "all" else f"the {first.samples}"
        rule = f"; {EXTENSION}" if first.comparisons[0].extended else ""
        parts.append(f"Beside the headline, unsafe on: {also_unsafe(others)}.")
        parts.append(f"On {where} samples: {both_scores(first)}{rule}.")
    suspect = ", ".join(f"{t.metric} ({t.samples})" for t in others if t.heads_for_harm)
    if suspect and headline.verdict == "safe":
        parts.append(f"Undecided, with a mean loss beyond the margin: {suspect}.")
    failing = (tested for tested in others if tested.flaws.mostly_fails_the_rest)
    if not any(headline.flaws.of_run.values()):
        parts += dict.fromkeys(_as_sentence(note) for t in failing for note in _on_the_rest(t))
    if headline.lacks_all_samples:
        advice = "--method, to fit it here" if headline.series.method.imported else "--safeness"
        parts.append(
            "These runs date from before the incomplete samples were compared for every method; "
            f"run again with {advice}."
        )
    return " ".join(parts)


def also_unsafe(others: list[SafenessTest]) -> str:
    return ", ".join(f"{t.metric} ({t.samples})" for t in others if t.verdict == "unsafe")


def reasons(tested: SafenessTest) -> list[str]:
    """What keeps the figures from meaning what they seem to."""
    found = tested.flaws
    notes = in_words("the run's", found.of_run)
    notes += [] if notes else _on_the_rest(tested)
    for against, flaws in found.of_comparisons.items():
        notes += in_words(f"for {_AGAINST[against]}, the", flaws)
    if (n := tested.n_labelled) is not None and n < FEW:
        few = (
            f"too few for a safe verdict, which needs {MIN_LABELLED}" if n < MIN_LABELLED else "few"
        )
        notes.append(f"the labelled samples are {few}: this test has {n:.0f}")
    for each in tested.comparisons:
        if each.n_distinct < len(each.repeats) or tested.verdict != "safe":
            notes += each.weaknesses
    return list(dict.fromkeys(notes))


def _on_the_rest(tested: SafenessTest) -> list[str]:
    samples = "incomplete" if tested.samples == "all" else tested.samples
    return in_words(f"on the {samples} samples, the run's", tested.flaws.of_the_rest)


def _as_sentence(note: str) -> str:
    return f"{note[0].upper()}{note[1:]}."


def objections(tested: SafenessTest) -> list[str]:
    """The sentences that must stand beside the verdict wherever it is shown."""
    parts = list(map(_as_sentence, reasons(tested)))
    if tested.flaws.void:
        parts.append("A comparison that finds no clusters cannot be harmed, so it shows nothing.")
    elif tested.flaws.bars_safe and tested.verdict != "unsafe":
        parts.append("A partition that finds no clusters rules out a safe verdict.")
    if earlier := tested.earlier_verdict:
        parts.append(f"By the earlier rule, under which it was stored, the verdict was {earlier}.")
    return parts + [f"These runs are {warning}." for warning in tested.series.warnings]


def sentence(tested: SafenessTest, with_objections: bool = True) -> str:
    """What follows the verdict's word."""
    series = tested.series
    parts = [_comparison(tested, comparison) for comparison in tested.comparisons]
    n_pairs = min(each.test.n_pairs for each in tested.comparisons)
    if 0 < n_pairs < series.repeats:
        parts.append(f"Only {n_pairs} of the {series.repeats} planned pairs finished.")
    parts += objections(tested) if with_objections else []
    if series.sequential and n_pairs:
        parts.append(
            f"The test is sequential, and stopped at {series.repeats} of at most "
            f"{max(series.max_repeats or 0, series.repeats)} repeats."
        )
    if series.after_fixed_test:
        parts.append(
            "A test of a fixed number of repeats came before it, and the two together give a "
            "false verdict somewhat more often than 1 time in 20."
        )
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
            f"The repeats were raised from {series.first_repeats} after the first run, which "
            "makes a false verdict likelier; --max-repeats allows for that."
        )
    if tested.metric != RISK and tested.margin > series.original_margin:
        first = tested.unit.amount(series.original_margin)
        parts.append(f"The margin was widened from {first} after the first run.")
    return " ".join(dict.fromkeys(filter(None, parts)))


def _comparison(tested: SafenessTest, comparison: PairedComparison) -> str:
    test, unit, against = comparison.test, tested.unit, _AGAINST[comparison.against]
    if comparison.undefined:
        return f"No comparison with {against}: {comparison.undefined}"
    if not test.n_pairs:
        return f"No pair with {against} has finished."
    ours, theirs = map(unit.figure, comparison.means)
    interval = f" (95% interval {unit.change(test.ci_low)} to {unit.change(test.ci_high)})"
    change = unit.change(test.mean_diff) + (" points" if unit.share else "")
    change += "" if test.ci_low is None else interval
    change += ", a gain" if test.gain_shown else ""
    return (
        f"Against {against}, {tested.metric} on the {tested.samples} samples changes by {change}. "
        f"{test.n_beyond_margin} of {test.n_pairs} repeats lost more than the margin of "
        f"{unit.amount(tested.margin)}; at 95% confidence, the share of runs that do is at most "
        f"{test.loss_share_bound:.0%}. The means are {ours} against {theirs}."
    )


def _advice(tested: SafenessTest) -> str:
    if tested.repeats_itself:
        return "More repeats would add nothing; a mask or --holdout makes them differ."
    if not tested.more_repeats_may_decide:
        return ""
    n_pairs = min(each.test.n_distinct for each in tested.comparisons)
    few = f"A verdict needs at least {MIN_PAIRS} pairs. " if n_pairs < MIN_PAIRS else ""
    if (needed := tested.repeats_to_decide(sequential=True)) is None:
        return f"{few}The mean lies so near the margin that 1,000 repeats might not decide it."
    return f"{few}Running again with --max-repeats {needed} would probably decide it."


def safeness_rows(found: list[SafenessTest]) -> list[dict[str, Any]]:
    """A row for each comparison. Both rows of a `views` claim carry the claim's one verdict."""
    return [
        {
            "claim": tested.claim,
            **identifying_fields(tested.series),
            "against": comparison.against,
            "metric": tested.metric,
            "samples": tested.samples,
            "headline": tested.headline,
            "margin": tested.margin,
            **asdict(comparison.test),
            "lost_runs": comparison.lost_runs,
            "verdict": tested.verdict,
            "verdict_holm": tested.verdict_holm,
            "reason": comparison.undefined or _overruled_by(tested),
            "repeats_needed": tested.repeats_to_decide(tested.series.sequential),
            "repeats_raised": tested.repeats_raised,
            **dict(zip(("mean", "mean_against"), comparison.means, strict=True)),
            "extended": comparison.extended,
            "n_labelled": tested.n_labelled,
            "missing_samples": incomplete_share(tested.series),
            "sequential": tested.series.sequential,
            "earlier_verdict": tested.earlier_verdict,
            "note": " ".join(objections(tested)),
        }
        for tested in found
        for comparison in tested.comparisons
    ]


def _overruled_by(tested: SafenessTest) -> str | None:
    why = "; ".join(reasons(tested))
    return why if why and tested.verdict != tested.verdict_of_differences else None


def judge(results: Results, only_unsafe: bool, strict: bool) -> tuple[list[str], list[str]]:
    """A line for each headline verdict, with what stands beside it; and the causes of failure."""
    claims, lines = by_claim(safeness_tests(results)), []
    for headline, others in claims:
        scores = f" ({text})" if (text := both_scores(headline)) else ""
        lines.append(f"{headline.verdict}: {subject(headline)}{scores}")
        lines += [f"  {text}" for text in (*objections(headline), beside(headline, others)) if text]
    causes = [*_verdict_causes(results, claims, only_unsafe), *_unfinished(results)]
    return lines, [*causes, *(_strict_causes(claims) if strict else ())]


def _verdict_causes(results: Results, claims: Claims, only_unsafe: bool) -> Iterator[str]:
    counts: Counter[str] = Counter(headline.verdict for headline, _ in claims)
    refused = ["unsafe"] if only_unsafe else ["unsafe", "inconclusive", "undefined"]
    yield from (f"{counts[verdict]} {verdict}" for verdict in refused if counts[verdict])
    # What was never tested must not pass for safe.
    untested = sum(not series.claims for series in results.series)
    if untested and not only_unsafe:
        yield f"{untested} settings were run without --safeness"
    elif not claims:
        yield "there are no verdicts; run with --safeness"


def _unfinished(results: Results) -> Iterator[str]:
    if results.n_failed:
        yield f"{results.n_failed} cells failed or timed out"
    if results.n_waiting:
        yield f"{results.n_waiting} cells have not run"
    if results.unavailable:
        yield f"{', '.join(results.unavailable)} could not be had"


def _strict_causes(claims: Claims) -> Iterator[str]:
    if harmed := sum(any(each.verdict == "unsafe" for each in others) for _, others in claims):
        yield f"{harmed} unsafe beside the headline"
    if flawed := sum(
        any(headline.flaws.of_run.values()) or any(t.flaws.mostly_fails_the_rest for t in others)
        for headline, others in claims
    ):
        yield f"{flawed} degenerate or at chance on some set of samples"
    if unseen := sum(headline.lacks_all_samples for headline, _ in claims):
        yield f"the incomplete samples of {counted(unseen, 'setting')} were not compared"
