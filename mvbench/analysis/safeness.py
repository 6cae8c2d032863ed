"""The rule that turns paired tests into a verdict.

Pairing each run with its comparisons, for every claim, metric and set of samples.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from mvbench.analysis.comparison import PairedComparison
from mvbench.analysis.partitions import DEGENERATE, MIN_LABELLED, flaws, mean_labelled
from mvbench.analysis.scores import RISK, Score, Unit, unit_of
from mvbench.records import COMPARISONS, EXTENDED, Results, Series
from mvbench.stats.paired import ALPHA, MIN_PAIRS, PairedTest, holm, paired_test, repeats_to_decide

Verdict = Literal["safe", "unsafe", "inconclusive", "undefined"]


@dataclass(frozen=True)
class Evidence:
    """A claim's tests, one for each comparison; None where a comparison cannot be run.

    `lost_runs` counts the repeats in which a comparison finished and the run itself did not.
    `doubted` rules out a safe verdict for another cause, and `void` rules out any.
    """

    tests: Sequence[PairedTest | None]
    lost_runs: int = 0
    doubted: bool = False
    void: bool = False

    @property
    def p_safe(self) -> float:
        """Safeness must be shown against every comparison."""
        if self.lost_runs or self.doubted:
            return 1.0
        return max(self._p(test, "p_safe") for test in self.tests)

    @property
    def p_unsafe(self) -> float:
        """Harm against any one comparison is enough."""
        counted = (test for test in self.tests if test and not test.negligible)
        return min((self._p(test, "p_unsafe") for test in counted), default=1.0)

    @property
    def verdict(self) -> Verdict:
        return self.decide(self.p_safe, self.p_unsafe)

    def decide(self, p_safe: float, p_unsafe: float) -> Verdict:
        if self.void:
            return "undefined"
        if p_unsafe < ALPHA:
            return "unsafe"
        if None in self.tests:
            return "undefined"
        return "safe" if p_safe < ALPHA else "inconclusive"

    @staticmethod
    def _p(test: PairedTest | None, name: str) -> float:
        return 1.0 if test is None or test.n_distinct < MIN_PAIRS else getattr(test, name)


def holm_verdicts(family: Sequence[Evidence]) -> list[Verdict]:
    """The verdicts corrected for the number of settings that could be tested."""
    tested = [i for i, evidence in enumerate(family) if evidence.verdict != "undefined"]
    p_safe = holm([family[i].p_safe for i in tested])
    p_unsafe = holm([family[i].p_unsafe for i in tested])
    verdicts = [evidence.verdict for evidence in family]
    for i, safe, unsafe in zip(tested, p_safe, p_unsafe, strict=True):
        verdicts[i] = family[i].decide(safe, unsafe)
    return verdicts


_SUFFIX = {"complete": "_complete", "held-out": "_held_out", "all": ""}
_THE_REST = {"held-out": "_held_out", "all": "_incomplete"}
_NOT_PLANNED = {
    "incomplete": "No sample is incomplete, so there is nothing to compare.",
    "views": "There is no other view to compare with.",
}


@dataclass(frozen=True)
class Flaws:
    """Of the partitions under one claim, by repeat.

    A run need only match the better of two comparisons, so one of them may well be at chance.
    """

    of_run: dict[int, str]  # on the complete samples, as are
    of_comparisons: dict[str, dict[int, str]]
    of_the_rest: dict[int, str]  # the run's, on the incomplete or held-out samples of a test

    @cached_property
    def _without_comparison(self) -> list[bool]:
        each = list(self.of_comparisons.values())
        repeats = [r for r in self.of_run if each and all(r in flaws for flaws in each)]
        return [all(flaws[repeat] for flaws in each) for repeat in repeats]

    @property
    def doubts_comparison(self) -> bool:
        return any(self._without_comparison)

    @property
    def void(self) -> bool:
        return self.doubts_comparison and all(self._without_comparison)

    @property
    def bars_safe(self) -> bool:
        """A run at chance beside a sound comparison is for the test of d to judge."""
        arms = (self.of_run, *self.of_comparisons.values())
        is_degenerate = any(text.startswith(DEGENERATE) for arm in arms for text in arm.values())
        return is_degenerate or self.doubts_comparison or any(self.of_the_rest.values())

    @property
    def mostly_fails_the_rest(self) -> bool:
        return 2 * sum(map(bool, self.of_the_rest.values())) > len(self.of_the_rest)


@dataclass
class SafenessTest:
    """One claim about one series, on one metric and set of samples."""

    series: Series
    claim: str
    metric: str
    samples: str
    margin: float
    comparisons: list[PairedComparison]
    flaws: Flaws
    verdict_holm: Verdict = "undefined"

    @property
    def unit(self) -> Unit:
        return unit_of(self.series, self.metric)

    @cached_property
    def n_labelled(self) -> float | None:
        """None where the metric needs no labels."""
        needs_labels = self.metric != RISK and self.metric not in self.series.label_free
        return mean_labelled(self.series, _SUFFIX[self.samples]) if needs_labels else None

    @cached_property
    def evidence(self) -> Evidence:
        few = self.n_labelled is not None and self.n_labelled < MIN_LABELLED
        return Evidence(
            [None if each.undefined else each.test for each in self.comparisons],
            max(each.lost_runs for each in self.comparisons),
            doubted=few or self.flaws.bars_safe,
            void=self.flaws.void,
        )

    @cached_property
    def verdict(self) -> Verdict:
        return self.evidence.verdict

    @cached_property
    def verdict_of_differences(self) -> Verdict:
        """By the differences alone, each taken for an observation: the rule of version 1."""
        tests = [
            None if c.undefined else paired_test(c.differences, self.margin, None, c.sequential)
            for c in self.comparisons
        ]
        return Evidence(tests, self.evidence.lost_runs).verdict

    @property
    def earlier_verdict(self) -> Verdict | None:
        """If the series was stored by version 1, and today's rule judges it otherwise."""
        if self.series.from_version_1 and self.verdict_of_differences != self.verdict:
            return self.verdict_of_differences
        return None

    @property
    def headline(self) -> bool:
        return (self.metric, self.samples) == (next(iter(self.series.metrics)), "complete")

    @property
    def lacks_all_samples(self) -> bool:
        """Whether the runs are from version 1, which left incomplete samples to `predict`."""
        arm = self.comparisons[0].theirs.arm
        unextended = arm.partial and not arm.values(self.metric + EXTENDED)
        return self.claim == "incomplete" and unextended and bool(self.comparisons[0].repeats)

    @property
    def repeats_raised(self) -> bool:
        n_pairs = max(each.test.n_pairs for each in self.comparisons)
        return n_pairs > self.series.first_repeats and not self.series.sequential

    @property
    def repeats_itself(self) -> bool:
        """Whether most repeats only give again what earlier ones gave."""
        return any(
            len(each.repeats) >= MIN_PAIRS * max(each.n_distinct, 1) for each in self.comparisons
        )

    @property
    def heads_for_harm(self) -> bool:
        """Whether it is undecided, with a mean loss beyond the margin."""
        if self.verdict != "inconclusive" or self.repeats_itself:
            return False
        tests = (each.test for each in self.comparisons if not each.negligible)
        return any((test.mean_diff or 0) < -self.margin for test in tests)

    @property
    def more_repeats_may_decide(self) -> bool:
        barred = self.evidence.doubted or self.evidence.lost_runs or self.repeats_itself
        return self.heads_for_harm or (self.verdict == "inconclusive" and not barred)

    def repeats_to_decide(self, sequential: bool) -> int | None:
        """For an inconclusive verdict: one harmful comparison decides it, or else all must."""
        if not self.more_repeats_may_decide:
            return None
        needed = [
            repeats_to_decide(each.differences, self.margin, sequential=sequential)
            for each in self.comparisons
        ]
        harmful = [
            n
            for n, each in zip(needed, self.comparisons, strict=True)
            if n and (each.test.mean_diff or 0) < -self.margin
        ]
        if harmful:
            return min(harmful)
        return None if None in needed else max(n or 0 for n in needed)


Claims = list[tuple[SafenessTest, list[SafenessTest]]]  # each a headline, and the tests beside it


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


def by_claim(found: list[SafenessTest]) -> Claims:
    groups = defaultdict(list)
    for tested in found:
        groups[id(tested.series), tested.claim].append(tested)
    return [(headline, others) for headline, *others in groups.values()]


def _tests_of_claim(series: Series, claim: str, margin: float) -> Iterator[SafenessTest]:
    metrics = {name: (higher, margin) for name, higher in series.metrics.items()}
    if claim == "incomplete" or series.method.risk_across_views:
        metrics[RISK] = (False, series.method.risk_margin)
    arms = {name: series.arms[name] for name in COMPARISONS[claim] if name in series.arms}
    of_run = flaws(series, series.full, "_complete")
    of_comparisons = {name: flaws(series, arm, "_complete") for name, arm in arms.items()}
    # Under `views`, the arms may label different samples, so "all" would not be paired.
    for samples in _SUFFIX if claim == "incomplete" else ("complete", "held-out"):
        rest = flaws(series, series.full, _THE_REST[samples]) if samples in _THE_REST else {}
        found = Flaws(of_run, of_comparisons, rest)
        for metric, (higher, its_margin) in metrics.items():
            comparisons = [
                _compare(series, claim, against, metric, samples, higher, its_margin)
                for against in COMPARISONS[claim]
            ]
            tested = SafenessTest(series, claim, metric, samples, its_margin, comparisons, found)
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
    if samples == "all" and theirs.arm.partial:
        theirs = Score(series, metric + EXTENDED, sign, against)
    if against not in series.arms:
        undefined = _NOT_PLANNED[claim]
    elif claim == "views" and metric in series.label_free:
        undefined = f"Each arm's {metric} is measured on its own views; this claim needs labels."
    else:
        undefined = _why_unpaired(ours, theirs) or _why_tuned_unequally(ours, theirs, metric)
    return PairedComparison(ours, theirs, margin, undefined, series.sequential)


def _why_tuned_unequally(ours: Score, theirs: Score, metric: str) -> str:
    repeats = ours.by_repeat.keys() & theirs.by_repeat.keys()
    choices = [(ours.run(repeat).chosen, theirs.run(repeat).chosen) for repeat in repeats]
    if any(bool(one) != bool(other) for one, other in choices):
        return (
            "Only one arm was tuned, as the criterion is undefined for the other. "
            "Name another with --tune-by."
        )
    if metric == RISK and any(one != other for one, other in choices):
        return "The arms chose different parameters, so their risks may be different functions."
    return ""


def _why_unpaired(ours: Score, theirs: Score) -> str:
    """Empty if there are pairs, or may yet be."""
    if ours.by_repeat.keys() & theirs.by_repeat.keys():
        return ""
    both = zip(ours.arm.runs, theirs.arm.runs, strict=False)
    pairs = [(run, other) for run, other in both if run and other]
    if skipped := [each.reason for pair in pairs for each in pair if each.status == "skipped"]:
        return skipped[0]
    finished = [run for run, other in pairs if run.status == other.status == "finished"]
    if any(run.scores.get("missing_samples", 1) < 1 for run in finished):
        return f"No repeat has a score by {ours.metric} in both arms."
    return "There are no complete samples to score." if finished else ""
