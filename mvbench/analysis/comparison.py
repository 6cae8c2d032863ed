"""Comparing runs that met the same data and masks, repeat by repeat.

A `PairedComparison` sets two arms side by side. From such pairs come each method's standing in a
setting, which gives a table its marks, and one method's outcomes against its rivals: in each
setting, and pooled over them.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Literal

import numpy as np

from mvbench.analysis.partitions import n_labelled
from mvbench.analysis.scores import (
    Score,
    SettingScores,
    same_draws,
    scores_of,
    split_score,
    unit_of,
)
from mvbench.records import EXTENDED, Results, Run, Series
from mvbench.stats.paired import ALPHA, MIN_PAIRS, PairedTest, holm, p_different, paired_test

NEGLIGIBLE_SAMPLES = 2

Outcome = Literal["better", "worse", "inconclusive", "undefined"]
# Why two arms cannot be paired. The first two are for methods, and the rest for a claim's arms.
Unpaired = Literal[
    "other-draws",
    "other-samples",
    "not-planned",
    "needs-labels",
    "skipped",
    "no-score",
    "no-complete-samples",
    "one-arm-tuned",
    "other-choices",
]
# How an outcome differs from the standings: these show a difference where it shows none, or the
# reverse.
Disagreement = Literal["standings-differ", "standings-tie"]


@dataclass
class PairedComparison:
    ours: Score
    theirs: Score
    margin: float = 0
    undefined: Unpaired | None = None
    sequential: bool = False
    p_holm: float | None = None  # of `p`, within a family of comparisons

    @property
    def against(self) -> str:
        return self.theirs.variant

    @property
    def extended(self) -> bool:
        """Whether the harness, and not the method, labelled their incomplete samples."""
        return split_score(self.theirs.series, self.theirs.metric)[1] == EXTENDED

    @cached_property
    def repeats(self) -> list[int]:
        shared = [repeat for repeat in self.ours.by_repeat if repeat in self.theirs.by_repeat]
        return [] if self.undefined else shared

    @cached_property
    def differences(self) -> list[float]:
        """Positive where ours is better."""
        return self.ours.lead_over(self.theirs, self.repeats)

    @cached_property
    def means(self) -> tuple[float | None, float | None]:
        """Ours and theirs, over the pairs."""
        if not self.repeats:
            return None, None
        ours, theirs = (
            fmean(s.by_repeat[r] for r in self.repeats) for s in (self.ours, self.theirs)
        )
        return ours, theirs

    @cached_property
    def n_distinct(self) -> int:
        """Repeats with the same data and mask, in which both sides score the same, count once."""
        return len({(self.ours.outcomes[r], self.theirs.outcomes[r]) for r in self.repeats})

    @cached_property
    def negligible(self) -> bool:
        """Whether, by the headline metric, the two differ in a sample or two on average."""
        series = self.ours.series
        headline = next(iter(series.metrics))
        metric, suffix = split_score(series, self.ours.metric)
        counts_samples = headline not in series.label_free and unit_of(series, headline).share
        if not counts_samples or metric not in series.metrics or metric in series.label_free:
            return False
        theirs = headline + split_score(self.theirs.series, self.theirs.metric)[1]
        gaps = []
        for repeat in self.repeats:
            run, other = self.ours.run(repeat), self.theirs.run(repeat)
            n, scores = n_labelled(series, run, suffix), (run.scores, other.scores)
            if n and headline + suffix in scores[0] and theirs in scores[1]:
                gaps.append(n * abs(scores[0][headline + suffix] - scores[1][theirs]))
        return bool(gaps) and round(fmean(gaps), 6) <= NEGLIGIBLE_SAMPLES

    @cached_property
    def test(self) -> PairedTest:
        test = paired_test(self.differences, self.margin, self.n_distinct, self.sequential)
        return replace(test, negligible=self.negligible)

    @cached_property
    def p(self) -> float | None:
        """Two-sided, against no difference."""
        return p_different(self.differences, self.n_distinct)

    @cached_property
    def lost_runs(self) -> int:
        return self.ours.n_lost_beside(self.theirs)

    @property
    def run_pairs(self) -> list[tuple[Run, Run]]:
        """Of the repeats that both have run, however they ended."""
        both = zip(self.ours.arm.runs, self.theirs.arm.runs, strict=False)
        return [(run, other) for run, other in both if run and other]

    @property
    def skipped_runs(self) -> list[Run]:
        return [run for pair in self.run_pairs for run in pair if run.status == "skipped"]


def scores_by_setting(results: Results, metrics: Sequence[str]) -> dict[str, list[SettingScores]]:
    """For each metric, the settings that score it, with the standings decided."""
    by_setting: dict[str, list[Series]] = defaultdict(list)
    for series in results.series:
        by_setting[series.setting.key].append(series)
    found: dict[str, list[SettingScores]] = {metric: [] for metric in metrics}
    for metric in metrics:
        for methods in by_setting.values():
            if scores := scores_of(methods, metric):
                decide_standings(scores)
                found[metric].append(scores)
    return found


def decide_standings(scores: SettingScores) -> None:
    """Only fair, whole means compete."""
    scored = [score for score in scores if score.by_repeat]
    if not same_draws(scored):
        for score in scored:
            score.limit = "other-draws"
        return
    ranked = [score for score in scored if score.rankable]
    if not ranked or len(scored) < 2:
        return
    ranked.sort(key=lambda score: -score.sign * (score.mean or 0))
    _place(ranked, [score for score in scored if score.fair and not score.rankable])
    # Of those with the same repeats, only the first can lead.
    firsts = {len(score.by_repeat): score for score in reversed(ranked)}.values()
    leader = next((s for s in ranked if s.place == 1), None) or min(
        firsts, key=lambda score: sum(_is_ahead(other, score) for other in firsts)
    )
    _test_against(leader, ranked)
    most_repeats = max(len(score.by_repeat) for score in ranked)
    for score in (each for each in ranked if len(each.by_repeat) < most_repeats):
        bars_tests = score is leader and len(score.by_repeat) < MIN_PAIRS <= most_repeats
        score.limit = "leads-on-few" if bars_tests else "fewer-repeats"


def _printed(score: Score, mean: float | None) -> float:
    """So that equal figures get equal marks. Higher is better."""
    return score.sign * float(score.unit.figure(mean))


def _is_ahead(score: Score, other: Score) -> bool:
    """On the masks that both met, where that can differ from the order of their own means."""
    if len(score.by_repeat) == len(other.by_repeat):
        return False
    ours, theirs = score.means_beside(other)
    return _printed(score, ours) > _printed(other, theirs)


def _place(ranked: SettingScores, unranked: SettingScores) -> None:
    """A place must be true of the column as it is printed, and of the masks that each two share."""
    printed = {id(score): _printed(score, score.mean) for score in ranked + unranked}
    order = sorted({printed[id(score)] for score in ranked}, reverse=True)
    for score in ranked:
        mean = printed[id(score)]
        against = [other for other in unranked if printed[id(other)] > mean]
        against += [
            other
            for other in ranked
            if (_is_ahead(other, score) if printed[id(other)] <= mean else _is_ahead(score, other))
        ]
        score.place = None if against else order.index(mean) + 1
        score.standing = "best" if score.place == 1 else "untested"
        score.displaced_by = against[0] if against and mean == order[0] else None


def _test_against(leader: Score, ranked: SettingScores) -> None:
    """Each pair on the repeats that both have, with Holm's correction."""
    others = (score for score in ranked if score.standing != "best" and score is not leader)
    pairs = [PairedComparison(leader, score) for score in others]
    for pair in pairs:
        if pair.n_distinct < MIN_PAIRS <= len(pair.repeats):
            pair.theirs.untested_pairs = len(pair.repeats), pair.n_distinct
    pairs = [pair for pair in pairs if pair.n_distinct >= MIN_PAIRS]
    for pair, p in zip(pairs, holm([pair.p or 0.0 for pair in pairs]), strict=True):
        is_worse = p < ALPHA and sum(pair.differences) > 0 and not pair.negligible
        pair.theirs.standing = "worse" if is_worse else "tied"
    if pairs and leader.standing != "best":
        leader.standing = "tied"


@dataclass
class PooledComparison:
    """One method against one rival, over all their settings.

    A repeat gives one difference: the mean over the datasets of the mean over each one's settings.
    So the test speaks of these datasets under new masks, and holds however the settings of a repeat
    depend on each other.
    """

    every_pair: list[PairedComparison]
    p_holm: float | None = None

    @property
    def ours(self) -> Score:
        return self.every_pair[0].ours

    @property
    def theirs(self) -> Score:
        return self.every_pair[0].theirs

    @cached_property
    def pairs(self) -> list[PairedComparison]:
        """A setting with too few repeats for a verdict must not deny the others theirs."""
        enough = [pair for pair in self.every_pair if len(pair.repeats) >= MIN_PAIRS]
        return enough or [pair for pair in self.every_pair if pair.repeats]

    @cached_property
    def by_dataset(self) -> dict[str, list[PairedComparison]]:
        found = defaultdict(list)
        for pair in self.pairs:
            found[pair.ours.setting.dataset].append(pair)
        return dict(found)

    @cached_property
    def repeats(self) -> list[int]:
        each = [set(pair.repeats) for pair in self.pairs]
        return sorted(set.intersection(*each)) if each else []

    @cached_property
    def leads(self) -> np.ndarray:
        """(datasets, repeats)."""
        return np.array(
            [
                np.mean([pair.ours.lead_over(pair.theirs, self.repeats) for pair in pairs], axis=0)
                for pairs in self.by_dataset.values()
            ]
        )

    @cached_property
    def differences(self) -> list[float]:
        return self.leads.mean(axis=0).tolist() if self.repeats else []

    @cached_property
    def n_distinct(self) -> int:
        sides = [side for pair in self.pairs for side in (pair.ours, pair.theirs)]
        return len({tuple(side.outcomes[repeat] for side in sides) for repeat in self.repeats})

    @property
    def negligible(self) -> bool:
        return all(pair.negligible for pair in self.pairs)

    @cached_property
    def test(self) -> PairedTest:
        return paired_test(self.differences, 0, self.n_distinct)

    @cached_property
    def p(self) -> float | None:
        return p_different(self.differences, self.n_distinct)


def against_rivals(
    fields: Sequence[SettingScores], titles: Collection[str], rivals: Collection[str] = ()
) -> tuple[list[PairedComparison], list[PooledComparison]]:
    """Against the chosen rivals, or else all others: in each setting, and pooled."""
    found = [
        _pair(ours, theirs)
        for scores in fields
        for ours in scores
        if ours.method.title in titles
        for theirs in scores
        if theirs is not ours and (not rivals or theirs.method.title in rivals)
    ]
    by_rival = defaultdict(list)
    for pair in found:
        by_rival[pair.theirs.method.title].append(pair)
    pooled = [PooledComparison(pairs) for pairs in by_rival.values()]
    for comparisons in (found, pooled):
        _correct(comparisons, chosen=bool(rivals))
    return found, pooled


def _correct(comparisons: Sequence[PairedComparison | PooledComparison], chosen: bool) -> None:
    """Holm's correction, over the tests that have enough pairs for a verdict.

    Oracles and points of a grid that nobody chose as rivals are a family apart.
    """
    families = defaultdict(list)
    for each in comparisons:
        if each.n_distinct >= MIN_PAIRS:
            families[chosen or each.theirs.fair].append(each)
    for family in families.values():
        for each, p in zip(family, holm([each.p or 0.0 for each in family]), strict=True):
            each.p_holm = p


def _pair(ours: Score, theirs: Score) -> PairedComparison:
    if not same_draws([ours, theirs]):
        return PairedComparison(ours, theirs, undefined="other-draws")
    if ours.partial != theirs.partial:
        return PairedComparison(ours, theirs, undefined="other-samples")
    return PairedComparison(ours, theirs)


def outcome(comparison: PairedComparison | PooledComparison) -> Outcome:
    if not comparison.test.n_pairs:
        return "undefined"
    if comparison.negligible or comparison.p_holm is None or comparison.p_holm >= ALPHA:
        return "inconclusive"
    ahead = (comparison.test.mean_diff or 0) > 0
    # The repeats that a method survived are no fair sample of it.
    pairs = comparison.every_pair if isinstance(comparison, PooledComparison) else [comparison]
    if any(pair.lost_runs if ahead else pair.theirs.n_lost_beside(pair.ours) for pair in pairs):
        return "inconclusive"
    return "better" if ahead else "worse"


def disagreement(pair: PairedComparison) -> Disagreement | None:
    """Whether the standings of these two say something else than their outcome."""
    standings, verdict = (pair.ours.standing, pair.theirs.standing), outcome(pair)
    if "best" not in standings or "unranked" in standings:
        return None
    if "worse" in standings and verdict == "inconclusive":
        return "standings-differ"
    return "standings-tie" if "tied" in standings and verdict in ("better", "worse") else None
