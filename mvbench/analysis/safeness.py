"""The safeness verdicts, and the gate that acts on them.

Each run is paired with its comparisons, for every claim, metric and set of samples. That gives a
`SafenessTest`, which gathers its `Evidence`; and `verdict_of` turns evidence into a verdict.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from mvbench.analysis.comparison import PairedComparison, Unpaired
from mvbench.analysis.partitions import MIN_LABELLED, FlawsByRepeat, flaws, mean_labelled
from mvbench.analysis.scores import RISK, Score, Unit, unit_of
from mvbench.records import COMPARISONS, EXTENDED, Results, Series
from mvbench.stats.paired import ALPHA, MIN_PAIRS, PairedTest, holm, repeats_to_decide

Verdict = Literal["safe", "unsafe", "inconclusive", "undefined"]

_SUFFIX = {"complete": "_complete", "held-out": "_held_out", "all": ""}
_THE_REST = {"held-out": "_held_out", "all": "_incomplete"}


def verdict_of(evidence: "Evidence", p_safe: float, p_unsafe: float) -> Verdict:
    """The rule. The p-values are the evidence's own, or those after Holm's correction."""
    if evidence.void:
        return "undefined"
    if p_unsafe < ALPHA:
        return "unsafe"
    if None in evidence.tests:
        return "undefined"
    return "safe" if p_safe < ALPHA else "inconclusive"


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
        return verdict_of(self, self.p_safe, self.p_unsafe)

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
        verdicts[i] = verdict_of(family[i], safe, unsafe)
    return verdicts


@dataclass(frozen=True)
class Flaws:
    """Of the partitions under one claim, by repeat.

    A run need only match the better of two comparisons, so one of them may well be at chance.
    """

    of_run: FlawsByRepeat  # on the complete samples, as are
    of_comparisons: dict[str, FlawsByRepeat]
    of_the_rest: FlawsByRepeat  # the run's, on the incomplete or held-out samples of a test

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
        is_degenerate = any(flaw.degenerate for arm in arms for flaw in arm.values() if flaw)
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
        verdicts = holm_verdicts([tested.evidence for tested in family])
        for tested, verdict in zip(family, verdicts, strict=True):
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
    pair = PairedComparison(ours, theirs, margin, sequential=series.sequential)
    undefined: Unpaired | None
    if against not in series.arms:
        undefined = "not-planned"
    elif claim == "views" and metric in series.label_free:
        undefined = "needs-labels"
    else:
        undefined = _why_unpaired(pair) or _why_tuned_unequally(pair, metric)
    return replace(pair, undefined=undefined) if undefined else pair


def _why_unpaired(pair: PairedComparison) -> Unpaired | None:
    """None if there are pairs, or may yet be."""
    if pair.repeats:
        return None
    if pair.skipped_runs:
        return "skipped"
    finished = [run for run, other in pair.run_pairs if run.status == other.status == "finished"]
    if any(run.scores.get("missing_samples", 1) < 1 for run in finished):
        return "no-score"
    return "no-complete-samples" if finished else None


def _why_tuned_unequally(pair: PairedComparison, metric: str) -> Unpaired | None:
    choices = [(pair.ours.run(r).chosen, pair.theirs.run(r).chosen) for r in pair.repeats]
    if any(bool(one) != bool(other) for one, other in choices):
        return "one-arm-tuned"
    is_other_risk = metric == RISK and any(one != other for one, other in choices)
    return "other-choices" if is_other_risk else None


def gate_failures(
    results: Results, claims: Claims, only_unsafe: bool, strict: bool
) -> dict[str, int]:
    """How often each cause of failure occurs, by its code. The gate passes if there is none."""
    verdicts = Counter(headline.verdict for headline, _ in claims)
    refused: list[Verdict] = ["unsafe"] if only_unsafe else ["unsafe", "inconclusive", "undefined"]
    causes: dict[str, int] = {verdict: verdicts[verdict] for verdict in refused}
    # What was never tested must not pass for safe.
    causes["untested"] = 0 if only_unsafe else sum(not series.claims for series in results.series)
    causes["no-verdicts"] = int(not claims and not causes["untested"])
    causes["failed"] = results.n_failed
    causes["waiting"] = results.n_waiting
    causes["unavailable"] = len(results.unavailable)
    if strict:
        causes["unsafe-beside"] = sum(
            any(each.verdict == "unsafe" for each in others) for _, others in claims
        )
        causes["flawed"] = sum(
            any(headline.flaws.of_run.values())
            or any(t.flaws.mostly_fails_the_rest for t in others)
            for headline, others in claims
        )
        causes["not-compared"] = sum(headline.lacks_all_samples for headline, _ in claims)
    return {cause: count for cause, count in causes.items() if count}
