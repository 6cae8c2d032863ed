"""The safeness verdicts, and the gate that acts on them.

Each run is paired with its comparisons, for every claim, metric and set of samples. That gives a
`SafenessTest`, which gathers its `Evidence`; and `verdict_of` turns evidence into a verdict.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

from mvbench.analysis.comparison import PairedComparison, Unpaired
from mvbench.analysis.partitions import MIN_LABELLED, FlawsByRepeat, flaws, mean_labelled
from mvbench.analysis.scores import RISK, Score, Unit, unit_of
from mvbench.records import COMPARISONS, EXTENDED, Results, Series
from mvbench.stats.paired import ALPHA, MIN_PAIRS, PairedTest, holm, repeats_to_decide

Verdict = Literal["safe", "likely safe", "inconclusive", "unsafe", "undefined"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)

_SUFFIX = {"complete": "_complete", "held-out": "_held_out", "all": ""}
_THE_REST = {"held-out": "_held_out", "all": "_incomplete"}


def verdict_of(evidence: "Evidence", p_safe: float, p_unsafe: float, p_mean: float) -> Verdict:
    """The rule. The p-values are the evidence's own, or those after Holm's correction."""
    if evidence.void:
        return "undefined"
    if p_unsafe < ALPHA:
        return "unsafe"
    if None in evidence.tests:
        return "undefined"
    if p_safe < ALPHA:
        return "safe"
    return "likely safe" if p_mean < ALPHA and not evidence.collapses else "inconclusive"


@dataclass(frozen=True)
class Evidence:
    """A claim's tests, one for each comparison; None where a comparison cannot be run.

    `lost_runs` counts the repeats in which a comparison finished and the run itself did not.
    `doubted` rules out a safe verdict for another cause, and `void` rules out any. Harm must be
    shown at a level of ALPHA / `shared_by`.
    """

    tests: Sequence[PairedTest | None]
    lost_runs: int = 0
    doubted: bool = False
    void: bool = False
    shared_by: int = 1

    @property
    def p_safe(self) -> float:
        """Safeness needs all its parts, so the largest p holds for the whole without correction."""
        return max(self.p_mean, *(self._p(test, "p_collapse") for test in self.tests))

    @property
    def p_mean(self) -> float:
        """The mean must pass against every comparison."""
        if self.lost_runs or self.doubted:
            return 1.0
        return max(self._p(test, "p_safe") for test in self.tests)

    @property
    def p_unsafe(self) -> float:
        """Harm against any one comparison is enough, so the least p takes Bonferroni's factor."""
        tests = [test for test in self.tests if test]
        least = min((self._p(t, "p_unsafe") for t in tests if not t.negligible), default=None)
        return 1.0 if least is None else min(1.0, least * len(tests) * self.shared_by)

    @property
    def collapses(self) -> bool:
        return any(test.collapses for test in self.tests if test)

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self, self.p_safe, self.p_unsafe, self.p_mean)

    @staticmethod
    def _p(test: PairedTest | None, name: str) -> float:
        return 1.0 if test is None or test.n_distinct < MIN_PAIRS else getattr(test, name)


def holm_verdicts(family: Sequence[Evidence]) -> list[Verdict]:
    """The verdicts corrected for the number of settings that could be tested."""
    tested = [i for i, evidence in enumerate(family) if evidence.verdict != "undefined"]
    p_safe = holm([family[i].p_safe for i in tested])
    p_unsafe = holm([family[i].p_unsafe for i in tested])
    p_mean = holm([family[i].p_mean for i in tested])
    verdicts = [evidence.verdict for evidence in family]
    for i, safe, unsafe, mean in zip(tested, p_safe, p_unsafe, p_mean, strict=True):
        verdicts[i] = verdict_of(family[i], safe, unsafe, mean)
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
    def fails_the_rest(self) -> bool:
        """They may be few, so chance counts only if it is the rule."""
        found = [flaw for flaw in self.of_the_rest.values() if flaw]
        return any(flaw.degenerate for flaw in found) or 2 * len(found) > len(self.of_the_rest)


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
    shared_by: int = 1  # see `Evidence`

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
            shared_by=self.shared_by,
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
        if self.repeats_itself or not (self.verdict == "inconclusive" or self.harm_may_be_chance):
            return False
        tests = (each.test for each in self.comparisons if not each.negligible)
        return any((test.mean_diff or 0) < -self.margin for test in tests)

    @property
    def harm_may_be_chance(self) -> bool:
        """Whether it is unsafe on its own, but not among the gate's tests."""
        return self.verdict != "unsafe" and replace(self.evidence, shared_by=1).verdict == "unsafe"

    @property
    def more_repeats_may_decide(self) -> bool:
        barred = self.evidence.doubted or self.evidence.lost_runs or self.repeats_itself
        barred = barred or any(each.test.collapses_shown for each in self.comparisons)
        is_open = self.verdict in ("inconclusive", "likely safe")
        return self.heads_for_harm or (is_open and not barred)

    @property
    def repeats_to_rule_out_collapses(self) -> int:
        """Some repeats may have given no pair."""
        return max(
            each.test.pairs_to_rule_out_collapses + len(each.run_pairs) - each.test.n_pairs
            for each in self.comparisons
        )

    def repeats_to_decide(self, sequential: bool) -> int | None:
        """In all, for an open verdict: one harmful comparison decides it, or else all must."""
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
        if self.evidence.collapses or (None in needed and self.verdict == "inconclusive"):
            return None
        return max(self.repeats_to_rule_out_collapses, *(n or 0 for n in needed))


Claims = list[tuple[SafenessTest, list[SafenessTest]]]  # each a headline, and the tests beside it


def safeness_tests(
    results: Results, margin: float | None = None, *, jointly: bool = False
) -> list[SafenessTest]:
    """`margin` replaces the experiment's own for scores; a method's margin for risk stays.

    `jointly` is for the gate: the chance that any test at all is falsely unsafe is at most ALPHA.
    """
    found = [
        tested
        for series in results.series
        for claim in series.claims
        for tested in _tests_of_claim(series, claim, series.margin if margin is None else margin)
    ]
    if jointly:
        compared = [t for t in found if any(each.differences for each in t.comparisons)]
        for tested, shared_by in zip(compared, shares([t.headline for t in compared]), strict=True):
            tested.shared_by = shared_by
    families = defaultdict(list)
    for tested in found:
        method = tested.series.method.key
        families[method, tested.claim, tested.metric, tested.samples].append(tested)
    for family in families.values():
        verdicts = holm_verdicts([tested.evidence for tested in family])
        for tested, verdict in zip(family, verdicts, strict=True):
            tested.verdict_holm = verdict
    return found


def shares(is_headline: Sequence[bool]) -> list[int]:
    """Bonferroni's factors, where the headlines share half of ALPHA and the many others half."""
    sizes = Counter(is_headline)
    return [len(sizes) * sizes[each] for each in is_headline]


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

    def n_beside(holds: Callable[[SafenessTest], bool]) -> int:
        return sum(any(map(holds, others)) for _, others in claims)

    verdicts = Counter(headline.verdict for headline, _ in claims)
    refused = ("unsafe",) if only_unsafe else VERDICTS[1:]
    causes: dict[str, int] = {verdict: verdicts[verdict] for verdict in refused}
    causes["unsafe-beside"] = n_beside(lambda tested: tested.verdict == "unsafe")
    # What was never tested must not pass for safe, nor what was tested with other code or data.
    causes["untested"] = 0 if only_unsafe else sum(not series.claims for series in results.series)
    causes["no-verdicts"] = int(not claims and not causes["untested"])
    causes["outdated"] = sum(bool(series.warnings) for series in results.series)
    # An earlier release kept no digest of a method's file, so an edit of it would go unseen.
    causes["unchecked"] = sum(
        Path(series.method.origin.rpartition(":")[0]).suffix == ".py" and not series.method.source
        for series in results.series
    )
    causes["failed"] = results.n_failed
    causes["waiting"] = results.n_waiting
    causes["unavailable"] = len(results.unavailable)
    if strict or not only_unsafe:
        causes["flawed"] = sum(
            any(headline.flaws.of_run.values()) or any(t.flaws.fails_the_rest for t in others)
            for headline, others in claims
        )
        causes["collapses-beside"] = n_beside(lambda t: t.heads_for_harm and t.evidence.collapses)
        causes["not-compared"] = sum(headline.lacks_all_samples for headline, _ in claims)
    if strict and not only_unsafe:
        causes["open-beside"] = n_beside(lambda tested: tested.verdict != "safe")
    return {cause: count for cause, count in causes.items() if count}


def repeats_wanted(headline: SafenessTest, others: list[SafenessTest]) -> int:
    """The least that `--max-repeats` should go on to; 0 if the claim is settled.

    The tests are the gate's, so that a row is not left with harm that the gate cannot yet see.
    """
    if headline.more_repeats_may_decide and headline.verdict == "likely safe":
        return headline.repeats_to_rule_out_collapses
    harm_shown = any(tested.verdict == "unsafe" for tested in (headline, *others))
    suspect = not harm_shown and any(tested.heads_for_harm for tested in others)
    return headline.series.repeats + 1 if suspect or headline.more_repeats_may_decide else 0
