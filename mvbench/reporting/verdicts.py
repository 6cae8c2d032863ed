"""The safeness verdicts in words: for a report, for `safeness` and for `gate`."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from mvbench.analysis.comparison import PairedComparison
from mvbench.analysis.partitions import MIN_LABELLED, incomplete_share
from mvbench.analysis.rows import identifying_fields
from mvbench.analysis.safeness import SafenessTest, by_claim, gate_failures
from mvbench.analysis.scores import RISK, Unit
from mvbench.records import COMPLETE_ONLY, NEW_VIEW, PREVIOUS_VIEWS, Results
from mvbench.reporting.document import Statement, Table
from mvbench.reporting.text import aligned, footnote_lines, printable, wrapped
from mvbench.reporting.wording import FEW, counted, flaws_in_words, rounded, weaknesses
from mvbench.stats.paired import ALPHA, COLLAPSE, MIN_PAIRS

_PLAIN = {
    "safe": "On average, {change} costs {who} less than {margin} of {metric}, if anything",
    "likely safe": "On average, {change} costs {who} less than {margin} of {metric}, if anything",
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
_NOT_PLANNED = {
    "incomplete": "No sample is incomplete, so there is nothing to compare.",
    "views": "There is no other view to compare with.",
}
_UNPAIRED = {
    "needs-labels": "Each arm's {metric} is measured on its own views; this claim needs labels.",
    "no-score": "No repeat has a score by {score} in both arms.",
    "no-complete-samples": "There are no complete samples to score.",
    "one-arm-tuned": "Only one arm was tuned, as the criterion is undefined for the other. "
    "Name another with --tune-by.",
    "other-choices": "The arms chose different parameters, so their risks may be different "
    "functions.",
}
_GATE_CAUSES = {
    "unsafe": "{n} unsafe",
    "likely safe": "{n} only likely safe, which --max-repeats can settle",
    "inconclusive": "{n} inconclusive",
    "undefined": "{n} undefined",
    "untested": "{settings} ran without --safeness",
    "no-verdicts": "there are no verdicts; run with --safeness",
    "failed": "{cells} failed or timed out",
    "waiting": "{cells} still to run",
    "unavailable": "{datasets} could not be had",
    "unsafe-beside": "{n} unsafe beside the headline",
    "collapses-beside": "{n} with collapses beside the headline",
    "open-beside": "{n} not shown to be safe on every metric and set of samples",
    "outdated": "{n} outdated, which must be run again",
    "unchecked": "{n} stored by an earlier release, which must be run again to check the code",
    "flawed": "{n} degenerate or at chance on some set of samples",
    "not-compared": "the incomplete samples of {settings} were not compared",
}
_EXTENSION = "the complete-only clusters are extended to incomplete samples by their nearest centre"

# What each command says


def statements(found: list[SafenessTest]) -> Iterator[Statement]:
    """For a report: each headline verdict in plain words, with its evidence."""
    with_seed = _several_seeds(found)
    for headline, others in by_claim(found):
        words = f"{_plain_verdict(headline, with_seed)} {beside(headline, others)}"
        yield Statement(marked(headline), words.strip(), sentence(headline, with_objections=False))


def verdicts_text(found: list[SafenessTest], details: bool) -> str:
    """For a terminal: each headline verdict; beneath it the other tests, or those that disagree."""
    lines, with_seed = [], _several_seeds(found)
    for headline, others in by_claim(found):
        seed = f"; seed {headline.series.setting.seed}" if with_seed else ""
        lines.append(printable(f"{marked(headline)}: {_subject(headline)}{seed}"))
        lines += [wrapped(t, "  ") for t in (sentence(headline), beside(headline, others)) if t]
        if details and any(comparison.differences for comparison in headline.comparisons):
            lines += ["", *_tests_table([headline, *others])]
        lines.append("")
    return "".join(f"{line}\n" for line in lines)


def _several_seeds(found: list[SafenessTest]) -> bool:
    return len({tested.series.setting.seed for tested in found}) > 1


def _tests_table(found: list[SafenessTest]) -> list[str]:
    rows, footnotes, said = [], Table("", [], 0), _reasons(found[0])
    for tested in found:
        notes = [note for note in _reasons(tested) if note not in said]
        for comparison in tested.comparisons:
            test, unit = comparison.test, tested.unit
            marks = map(footnotes.footnote, [_EXTENSION, *notes] if comparison.extended else notes)
            rows.append(
                [
                    *(tested.metric, tested.samples, comparison.against),
                    *(marked(tested), tested.verdict_holm, *map(unit.figure, comparison.means)),
                    unit.change(test.mean_diff),
                    f"{unit.change(test.ci_low)} to {unit.change(test.ci_high)}",
                    "yes" if test.gain_shown else "no",
                    f"{test.wins}/{test.ties}/{test.losses}",
                    unit.change(test.worst_diff),
                    *(rounded(p, 3) for p in (test.p_safe, test.p_unsafe, test.p_wilcoxon)),
                    "".join(f"({mark})" for mark in marks),
                ]
            )
    header = ["metric", "samples", "against", "verdict", "Holm", "run", "other", "mean d"]
    header += ["95% interval", "gain", "W/T/L", "worst", "p safe", "p unsafe", "Wilcoxon", ""]
    return [aligned(header, rows, left=[*range(5), len(header) - 1]), *footnote_lines(footnotes)]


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
            "reason": _why_unpaired(tested, comparison) or _why_undecided(tested) or None,
            "repeats_needed": tested.repeats_to_decide(tested.series.sequential),
            "repeats_raised": tested.repeats_raised,
            **dict(zip(("mean", "mean_against"), comparison.means, strict=True)),
            "extended": comparison.extended,
            "n_labelled": tested.n_labelled,
            "missing_samples": incomplete_share(tested.series),
            "sequential": tested.series.sequential,
            "note": " ".join(objections(tested)),
        }
        for tested in found
        for comparison in tested.comparisons
    ]


def _why_undecided(tested: SafenessTest) -> str:
    return "; ".join(_reasons(tested)) if tested.verdict in ("inconclusive", "undefined") else ""


def judge(
    results: Results, found: list[SafenessTest], only_unsafe: bool, strict: bool
) -> tuple[list[str], list[str]]:
    """A line for each headline verdict, with what stands beside it; and the causes of failure."""
    claims, lines = by_claim(found), []
    for headline, others in claims:
        scores = f" ({text})" if (text := _both_scores(headline)) else ""
        lines.append(f"{marked(headline)}: {_subject(headline)}{scores}")
        notes = [*objections(headline), _on_collapses(headline), beside(headline, others)]
        if by_chance := _listed(t for t in (headline, *others) if t.harm_may_be_chance):
            notes.append(f"Among all the gate's tests, the loss may be chance on: {by_chance}.")
        short = _listed(tested for tested in others if tested.verdict != "safe")
        if short and strict and not only_unsafe:
            notes.append(f"Not shown to be safe on: {short}.")
        lines += [f"  {text}" for text in notes if text]
    datasets = ", ".join(results.unavailable)
    return lines, [
        _GATE_CAUSES[cause].format(
            n=n, settings=counted(n, "setting"), cells=counted(n, "cell"), datasets=datasets
        )
        for cause, n in gate_failures(results, claims, only_unsafe, strict).items()
    ]


# The sentences of one verdict


def marked(tested: SafenessTest) -> str:
    """The verdict's word. That of an outdated row is not about the code at hand, and says so."""
    return f"{tested.verdict} (outdated)" if tested.series.warnings else tested.verdict


def _subject(tested: SafenessTest) -> str:
    series = tested.series
    added = f"adding view {series.setting.view_names[-1]}"
    what = "incomplete samples" if tested.claim == "incomplete" else added
    return f"{series.method.title} on {series.setting.title}; {what}"


def _both_scores(tested: SafenessTest) -> str:
    """`acc 95.40 against 94.72 for the complete-only run`; empty without pairs."""
    paired, figure = [each for each in tested.comparisons if each.repeats], tested.unit.figure
    theirs = (f"{figure(each.means[1])} for {_AGAINST[each.against]}" for each in paired)
    if not paired:
        return ""
    return f"{tested.metric} {figure(paired[0].means[0])} against {' and '.join(theirs)}"


def _plain_verdict(tested: SafenessTest, with_seed: bool) -> str:
    setting = tested.series.setting
    added = f"adding view {setting.view_names[-1]}"
    seed = f", seed {setting.seed}" if with_seed else ""
    samples = " on the complete samples" if tested.claim == "incomplete" else ""
    mean_passes = tested.verdict == "inconclusive" and tested.evidence.p_mean < ALPHA
    text = _PLAIN["likely safe" if mean_passes else tested.verdict].format(
        change="learning from incomplete samples" if tested.claim == "incomplete" else added,
        who=f"{tested.series.method.title} ({setting.title}{seed})",
        margin=_amount(tested.unit, tested.margin),
        metric=tested.metric + samples,
    )
    text += f": {scores}." if (scores := _both_scores(tested)) else "."
    return " ".join(filter(None, [text, _on_collapses(tested), *objections(tested)]))


def beside(headline: SafenessTest, others: list[SafenessTest]) -> str:
    """What else is unsafe, or that nothing looked at the incomplete samples."""
    harmed, parts = [tested for tested in others if tested.verdict == "unsafe"], []
    if harmed:
        first = next((tested for tested in harmed if tested.samples != "complete"), harmed[0])
        where = "all" if first.samples == "all" else f"the {first.samples}"
        rule = f"; {_EXTENSION}" if first.comparisons[0].extended else ""
        parts.append(f"Beside the headline, unsafe on: {also_unsafe(others)}.")
        parts.append(f"On {where} samples: {_both_scores(first)}{rule}.")
    suspect = _listed(tested for tested in others if tested.heads_for_harm)
    if suspect and headline.verdict in ("safe", "likely safe"):
        parts.append(f"Undecided, with a mean loss beyond the margin: {suspect}.")
    failing = (tested for tested in others if tested.flaws.fails_the_rest)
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
    return _listed(tested for tested in others if tested.verdict == "unsafe")


def _listed(found: Iterable[SafenessTest]) -> str:
    return ", ".join(f"{tested.metric} ({tested.samples})" for tested in found)


def _reasons(tested: SafenessTest) -> list[str]:
    """What keeps the figures from meaning what they seem to."""
    found = tested.flaws
    notes = flaws_in_words("the run's", found.of_run.values())
    notes += [] if notes else _on_the_rest(tested)
    for against, flaws in found.of_comparisons.items():
        notes += flaws_in_words(f"for {_AGAINST[against]}, the", flaws.values())
    if (n := tested.n_labelled) is not None and n < FEW:
        few = (
            f"too few for a safe verdict, which needs {MIN_LABELLED}" if n < MIN_LABELLED else "few"
        )
        notes.append(f"the labelled samples are {few}: this test has {n:.0f}")
    for each in tested.comparisons:
        if each.n_distinct < len(each.repeats) or tested.verdict not in ("safe", "likely safe"):
            notes += weaknesses(each)
        if each.test.n_collapsed and tested.evidence.p_mean < ALPHA:
            notes.append(
                f"{each.test.n_collapsed} of {each.test.n_pairs} repeats lost more than "
                f"{_collapse(tested)} against {_AGAINST[each.against]}"
            )
    return list(dict.fromkeys(notes))


def _on_the_rest(tested: SafenessTest) -> list[str]:
    samples = "incomplete" if tested.samples == "all" else tested.samples
    return flaws_in_words(f"on the {samples} samples, the run's", tested.flaws.of_the_rest.values())


def _as_sentence(note: str) -> str:
    return f"{note[0].upper()}{note[1:]}."


def objections(tested: SafenessTest) -> list[str]:
    """The sentences that must stand beside the verdict wherever it is shown."""
    parts = list(map(_as_sentence, _reasons(tested)))
    if tested.flaws.void:
        parts.append("A comparison that finds no clusters cannot be harmed, so it shows nothing.")
    elif tested.flaws.bars_safe and tested.verdict != "unsafe":
        parts.append("A partition that finds no clusters rules out a safe verdict.")
    return parts + [f"These runs are {warning}." for warning in tested.series.warnings]


def sentence(tested: SafenessTest, with_objections: bool = True) -> str:
    """What follows the verdict's word."""
    series = tested.series
    parts = [_comparison(tested, comparison) for comparison in tested.comparisons]
    n_pairs = min(each.test.n_pairs for each in tested.comparisons)
    if 0 < n_pairs < series.repeats:
        parts.append(f"Only {n_pairs} of the {series.repeats} planned pairs finished.")
    if with_objections:
        parts += [*objections(tested), _on_collapses(tested)]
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
    if tested.repeats_raised and tested.verdict != "safe":  # which gets one fixed test at most
        parts.append(
            f"The repeats were raised from {series.first_repeats} after the first run, which "
            "makes a false verdict likelier; --max-repeats allows for that."
        )
    if tested.metric != RISK and tested.margin > series.original_margin:
        first = _amount(tested.unit, series.original_margin)
        parts.append(f"The margin was widened from {first} after the first run.")
    return " ".join(dict.fromkeys(filter(None, parts)))


def _comparison(tested: SafenessTest, comparison: PairedComparison) -> str:
    test, unit, against = comparison.test, tested.unit, _AGAINST[comparison.against]
    if comparison.undefined:
        return f"No comparison with {against}: {_why_unpaired(tested, comparison)}"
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
        f"{_amount(unit, tested.margin)}; at 95% confidence, the share of runs that do is at most "
        f"{test.loss_share_bound:.0%}. The means are {ours} against {theirs}."
    )


def _why_unpaired(tested: SafenessTest, comparison: PairedComparison) -> str:
    if comparison.undefined == "not-planned":
        return _NOT_PLANNED[tested.claim]
    if comparison.undefined == "skipped":
        return comparison.skipped_runs[0].reason
    text = _UNPAIRED[comparison.undefined] if comparison.undefined else ""
    return text.format(metric=tested.metric, score=comparison.ours.metric)


def _advice(tested: SafenessTest) -> str:
    if tested.repeats_itself:
        return "More repeats would add nothing; a mask or --holdout makes them differ."
    if not tested.more_repeats_may_decide or (
        tested.evidence.collapses and not tested.heads_for_harm
    ):
        return ""
    n_pairs = min(each.test.n_distinct for each in tested.comparisons)
    few = f"A verdict needs at least {MIN_PAIRS} pairs. " if n_pairs < MIN_PAIRS else ""
    if (needed := tested.repeats_to_decide(sequential=True)) is None:
        return f"{few}The mean lies so near the margin that 1,000 repeats might not decide it."
    return f"{few}Running again with --max-repeats {needed} would probably decide it."


def _on_collapses(tested: SafenessTest) -> str:
    """What the test of collapses adds to that of the mean."""
    if tested.verdict == "safe":
        return f"Fewer than 1 run in 10 loses over {_collapse(tested)}."
    if tested.verdict == "inconclusive" and tested.evidence.collapses:
        return (
            f"At least 1 repeat in 10 lost over {_collapse(tested)}, too many for a safe verdict."
        )
    if tested.verdict != "likely safe":
        return ""
    doubt = f"The repeats are too few to rule out that 1 run in 10 loses over {_collapse(tested)}."
    if (needed := tested.repeats_to_decide(sequential=True)) is None:
        return f"{doubt} {_advice(tested)}"
    more = counted(needed - min(len(each.run_pairs) for each in tested.comparisons), "more repeat")
    return f"{doubt} {more} would probably settle it: run again with --max-repeats {needed}."


def _collapse(tested: SafenessTest) -> str:
    return _amount(tested.unit, COLLAPSE * tested.margin)


def _amount(unit: Unit, margin: float) -> str:
    return counted(100 * margin, "point") if unit.share else f"{margin:g}"
