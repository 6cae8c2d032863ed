"""Verdicts in plain words."""

from mvbench.records import COMPLETE_ONLY, NEW_VIEW, PREVIOUS_VIEWS
from mvbench.reporting.pairs import PairedComparison
from mvbench.reporting.partitions import MIN_LABELLED, in_words
from mvbench.reporting.safeness import SafenessTest
from mvbench.reporting.samples import FEW
from mvbench.reporting.units import RISK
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
