"""Pairing each run with its comparisons, for every claim, metric and set of samples."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from mvbench.records import (
    COMPLETE_ONLY,
    NEW_VIEW,
    PREVIOUS_VIEWS,
    Results,
    Series,
)
from mvbench.reporting.arms import identifying_fields
from mvbench.reporting.pairs import PairedComparison
from mvbench.reporting.scores import Score
from mvbench.stats.paired import repeats_to_decide
from mvbench.stats.verdict import Evidence, Verdict, holm_verdicts

RISK = "risk"
_AGAINST = {"incomplete": (COMPLETE_ONLY,), "views": (PREVIOUS_VIEWS, NEW_VIEW)}
_SUFFIX = {"complete": "_complete", "held-out": "_held_out", "all": ""}
_NOT_PLANNED = {
    "incomplete": "No sample is incomplete, so there is nothing to compare.",
    "views": "There is no other view to compare with.",
}


@dataclass
class SafenessTest:
    """One claim about one series, on one metric and set of samples."""

    series: Series
    claim: str
    metric: str
    samples: str
    margin: float
    comparisons: list[PairedComparison]
    verdict_holm: Verdict = "undefined"

    @property
    def evidence(self) -> Evidence:
        tests = [None if each.undefined else each.test for each in self.comparisons]
        return Evidence(tests, max(each.lost_runs for each in self.comparisons))

    @property
    def verdict(self) -> Verdict:
        return self.evidence.verdict

    @property
    def headline(self) -> bool:
        return (self.metric, self.samples) == (next(iter(self.series.metrics)), "complete")

    @property
    def repeats_raised(self) -> bool:
        return max(each.test.n_pairs for each in self.comparisons) > self.series.first_repeats

    @property
    def repeats_needed(self) -> int | None:
        """For an inconclusive verdict: one harmful comparison decides it, or else all must."""
        if self.verdict != "inconclusive":
            return None
        needed = [repeats_to_decide(each.differences, self.margin) for each in self.comparisons]
        harmful = [
            n
            for n, each in zip(needed, self.comparisons, strict=True)
            if n and (each.test.mean_diff or 0) < -self.margin
        ]
        if harmful:
            return min(harmful)
        return None if None in needed else max(n or 0 for n in needed)


def safeness_tests(results: Results, margin: float | None = None) -> list[SafenessTest]:
    """`margin` replaces the experiment's own for scores; a method's margin for risk stays."""
    found = [
        tested
        for series in results.series
        for claim in series.claims
        for tested in _tests_of_claim(series, claim, series.margin if margin is None else margin)
    ]
    families = defaultdict(list)
    for tested in found:
        method = tested.series.method.key
        families[method, tested.claim, tested.metric, tested.samples].append(tested)
    for family in families.values():
        for tested, verdict in zip(
            family, holm_verdicts([f.evidence for f in family]), strict=True
        ):
            tested.verdict_holm = verdict
    return found


def by_claim(found: list[SafenessTest]) -> Iterator[tuple[SafenessTest, list[SafenessTest]]]:
    """For each claim about a series, its headline and the tests beside it."""
    groups = defaultdict(list)
    for tested in found:
        groups[id(tested.series), tested.claim].append(tested)
    return ((headline, others) for headline, *others in groups.values())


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
            "reason": comparison.undefined or None,
            "repeats_needed": tested.repeats_needed,
            "repeats_raised": tested.repeats_raised,
        }
        for tested in found
        for comparison in tested.comparisons
    ]


def _tests_of_claim(series: Series, claim: str, margin: float) -> Iterator[SafenessTest]:
    metrics = {name: (higher, margin) for name, higher in series.metrics.items()}
    if claim == "incomplete" or series.method.risk_across_views:
        metrics[RISK] = (False, series.method.risk_margin)
    # Under `views`, the arms may label different samples, so "all" would not be paired.
    for samples in _SUFFIX if claim == "incomplete" else ("complete", "held-out"):
        for metric, (higher, its_margin) in metrics.items():
            comparisons = [
                _compare(series, claim, against, metric, samples, higher, its_margin)
                for against in _AGAINST[claim]
            ]
            tested = SafenessTest(series, claim, metric, samples, its_margin, comparisons)
            if tested.headline or any(each.differences for each in comparisons):
                yield tested


def _compare(
    series: Series,
    claim: str,
    against: str,
    metric: str,
    samples: str,
    higher_is_better: bool,
    margin: float,
) -> PairedComparison:
    name, sign = metric + _SUFFIX[samples], 1 if higher_is_better else -1
    ours, theirs = Score(series, name, sign), Score(series, name, sign, against)
    if against not in series.arms:
        undefined = _NOT_PLANNED[claim]
    elif claim == "views" and metric in series.label_free:
        undefined = f"Each arm's {metric} is measured on its own views; this claim needs labels."
    elif samples == "all" and theirs.arm.partial:
        undefined = "The comparison labels the complete samples alone."
    else:
        undefined = _why_unpaired(ours, theirs)
    return PairedComparison(ours, theirs, margin, undefined)


def _why_unpaired(ours: Score, theirs: Score) -> str:
    """Empty if there are pairs, or may yet be."""
    if ours.by_repeat.keys() & theirs.by_repeat.keys():
        return ""
    both = zip(ours.arm.runs, theirs.arm.runs, strict=False)
    pairs = [(run, other) for run, other in both if run and other]
    if skipped := [each.reason for pair in pairs for each in pair if each.status == "skipped"]:
        return skipped[0]
    if any(run.status == other.status == "finished" for run, other in pairs):
        return "There are no complete samples to score."
    return ""
