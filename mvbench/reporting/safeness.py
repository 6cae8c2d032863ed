"""Pairing each run with its comparisons, for every claim, metric and set of samples."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from mvbench.records import (
    COMPLETE_ONLY,
    FULL,
    NEW_VIEW,
    PREVIOUS_VIEWS,
    Results,
    Series,
)
from mvbench.reporting.arms import identifying_fields
from mvbench.stats.paired import PairedTest, paired_test, repeats_to_decide
from mvbench.stats.verdict import Evidence, Verdict, holm_verdicts

RISK = "risk"
_AGAINST = {"incomplete": (COMPLETE_ONLY,), "views": (PREVIOUS_VIEWS, NEW_VIEW)}
_SUFFIX = {"complete": "_complete", "held-out": "_held_out", "all": ""}
_NOT_PLANNED = {
    "incomplete": "No sample is incomplete, so there is nothing to compare.",
    "views": "There is no other view to compare with.",
}


@dataclass(frozen=True)
class Comparison:
    against: str
    differences: list[float]
    test: PairedTest
    lost_runs: int = 0
    undefined: str = ""  # why it cannot be run


@dataclass
class SafenessTest:
    """One claim about one series, on one metric and set of samples."""

    series: Series
    claim: str
    metric: str
    samples: str
    margin: float
    comparisons: list[Comparison]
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


def findings(contents: Results, margin: float | None = None) -> list[SafenessTest]:
    """`margin` replaces the experiment's own for scores; a method's margin for risk stays."""
    found = [
        finding
        for series in contents.series
        for claim in series.claims
        for finding in _findings(
            contents, series, claim, series.margin if margin is None else margin
        )
    ]
    families = defaultdict(list)
    for finding in found:
        method = finding.series.method.title
        families[method, finding.claim, finding.metric, finding.samples].append(finding)
    for family in families.values():
        for finding, verdict in zip(
            family, holm_verdicts([f.evidence for f in family]), strict=True
        ):
            finding.verdict_holm = verdict
    return found


def by_claim(found: list[SafenessTest]) -> Iterator[tuple[SafenessTest, list[SafenessTest]]]:
    """For each claim about a series, its headline and the findings beside it."""
    groups = defaultdict(list)
    for finding in found:
        groups[id(finding.series), finding.claim].append(finding)
    return ((headline, others) for headline, *others in groups.values())


def finding_rows(found: list[SafenessTest]) -> list[dict[str, Any]]:
    """A row for each comparison. Both rows of a `views` claim carry the claim's one verdict."""
    return [
        {
            "claim": finding.claim,
            **identifying_fields(finding.series),
            "against": comparison.against,
            "metric": finding.metric,
            "samples": finding.samples,
            "headline": finding.headline,
            "margin": finding.margin,
            **asdict(comparison.test),
            "lost_runs": comparison.lost_runs,
            "verdict": finding.verdict,
            "verdict_holm": finding.verdict_holm,
            "reason": comparison.undefined or None,
            "repeats_needed": finding.repeats_needed,
            "repeats_raised": finding.repeats_raised,
        }
        for finding in found
        for comparison in finding.comparisons
    ]


def _findings(
    contents: Results, series: Series, claim: str, margin: float
) -> Iterator[SafenessTest]:
    metrics = {name: (higher, margin) for name, higher in series.metrics.items()}
    if claim == "incomplete" or series.method.risk_across_views:
        metrics[RISK] = (False, series.method.risk_margin)
    # Under `views`, the arms may label different samples, so "all" would not be paired.
    for samples in _SUFFIX if claim == "incomplete" else ("complete", "held-out"):
        for metric, (higher, its_margin) in metrics.items():
            comparisons = [
                _compare(contents, series, claim, against, metric, samples, higher, its_margin)
                for against in _AGAINST[claim]
            ]
            finding = SafenessTest(series, claim, metric, samples, its_margin, comparisons)
            if finding.headline or any(each.differences for each in comparisons):
                yield finding


def _compare(
    contents: Results,
    series: Series,
    claim: str,
    against: str,
    metric: str,
    samples: str,
    higher_is_better: bool,
    margin: float,
) -> Comparison:
    if against not in series.arms:
        return Comparison(against, [], PairedTest(0), undefined=_NOT_PLANNED[claim])
    if claim == "views" and metric in series.label_free:
        why = f"Each arm's {metric} is measured on its own views; this claim needs labels."
        return Comparison(against, [], PairedTest(0), undefined=why)
    score, sign = metric + _SUFFIX[samples], 1 if higher_is_better else -1
    both = zip(contents.arm_runs(series, FULL), contents.arm_runs(series, against), strict=False)
    pairs = [(run, other) for run, other in both if run and other]
    differences = [
        sign * (run.scores[score] - other.scores[score])
        for run, other in pairs
        if score in run.scores
        and score in other.scores
        and (samples != "all" or other.scores["labelled_share"] == 1)
    ]
    lost = sum(other.status == "finished" != run.status for run, other in pairs)
    undefined = ""
    if not differences:
        skipped = [each.reason for pair in pairs for each in pair if each.status == "skipped"]
        if skipped:
            undefined = skipped[0]
        elif any(run.status == other.status == "finished" for run, other in pairs):
            undefined = "There are no complete samples to score."
    return Comparison(against, differences, paired_test(differences, margin), lost, undefined)
