"""A method's scores in a setting, and how it stands among the others there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal

from mvbench.errors import unknown
from mvbench.records import FULL, Arm, MethodRecord, Results, Series, Setting
from mvbench.reporting.means import PARTIAL, shortfalls
from mvbench.stats.paired import ALPHA, MIN_PAIRS, ROUNDING, holm, p_different, sample_std

Standing = Literal["best", "tied", "worse", "untested", "unranked"]

OTHER_DATA = "the methods in this setting ran on different data or masks; run them again together"
SAMPLE_SETS = {"_complete": "complete", "_incomplete": "incomplete", "_held_out": "held-out"}


@dataclass
class Score:
    """One arm of one method, in one setting, on one metric."""

    series: Series
    metric: str
    sign: int  # 1 where higher is better
    variant: str = FULL
    partial: bool = False  # scored on fewer samples than the metric stands for
    notes: list[str] = field(default_factory=list)
    standing: Standing = "unranked"

    @property
    def arm(self) -> Arm:
        """An empty one for a comparison that could not be planned."""
        return self.series.arms.get(self.variant) or Arm(view_names=(), cells=[])

    @cached_property
    def by_repeat(self) -> dict[int, float]:
        return {
            repeat: run.scores[self.metric]
            for repeat, run in enumerate(self.arm.runs)
            if run and run.status == "finished" and self.metric in run.scores
        }

    @property
    def method(self) -> MethodRecord:
        return self.series.method

    @property
    def setting(self) -> Setting:
        return self.series.setting

    @property
    def values(self) -> list[float]:
        return list(self.by_repeat.values())

    @property
    def mean(self) -> float | None:
        return fmean(self.values) if self.by_repeat else None

    @property
    def std(self) -> float | None:
        return sample_std(self.values)

    @property
    def whole(self) -> bool:
        """Whether the mean covers every planned repeat and every sample."""
        return len(self.by_repeat) == len(self.arm.runs) and not self.partial

    def lead_over(self, other: "Score", repeats: Sequence[int]) -> list[float]:
        return [self.sign * (self.by_repeat[r] - other.by_repeat[r]) for r in repeats]

    def n_lost_beside(self, other: "Score") -> int:
        """The repeats that ended without a score here, though the other has one."""
        return sum(
            run is not None and repeat not in self.by_repeat and repeat in other.by_repeat
            for repeat, run in enumerate(self.arm.runs)
        )


SettingScores = list[Score]  # the methods of one setting


def chosen_metrics(results: Results, asked: Sequence[str]) -> list[str]:
    """Those asked for, or else all, the headline first."""
    names = list(dict.fromkeys(name for series in results.series for name in series.metrics))
    known = {name + suffix for name in names for suffix in ("", *SAMPLE_SETS)}
    for name in asked:
        if names and name not in known:
            raise unknown("metric in this experiment:", name, names)
    return list(dict.fromkeys(asked)) or names


def scores_by_setting(results: Results, metrics: Sequence[str]) -> dict[str, list[SettingScores]]:
    """For each metric, the settings that score it, with the standings decided."""
    by_setting: dict[str, list[Series]] = defaultdict(list)
    for series in results.series:
        by_setting[series.setting.key].append(series)
    found: dict[str, list[SettingScores]] = {metric: [] for metric in metrics}
    for metric in metrics:
        for methods in by_setting.values():
            if scores := _scores(methods, metric):
                _decide_standings(scores)
                found[metric].append(scores)
    return found


def same_draws(methods: Iterable[Series | Score]) -> bool:
    """Whether, repeat by repeat, all the runs met the same data and mask."""
    draws = {
        (repeat, run.data_id, run.mask_id)
        for each in methods
        for repeat, run in enumerate((each.arm if isinstance(each, Score) else each.full).runs)
        if run is not None
    }
    return len(draws) == len({repeat for repeat, _, _ in draws})


def shared_means(scores: Sequence[Score]) -> list[float]:
    """Of whole scores: the means over the repeats that all have, signed so that higher wins."""
    n_shared = min(len(score.by_repeat) for score in scores)
    return [score.sign * fmean(score.values[:n_shared]) for score in scores]


def _scores(methods: list[Series], metric: str) -> SettingScores:
    directions = {name: higher for series in methods for name, higher in series.metrics.items()}
    suffixes = [s for s in ("", *SAMPLE_SETS) if metric.removesuffix(s) in directions]
    if not suffixes:
        return []
    sign = 1 if directions[metric.removesuffix(suffixes[0])] else -1
    scores = []
    for series in methods:
        arm = series.full
        score = Score(series, metric, sign, notes=shortfalls(arm) + series.warnings)
        if arm.partial and suffixes[0] in ("", "_incomplete"):
            score.partial = True
            score.notes.append(PARTIAL)
        if n_unscored := len(arm.finished) - len(score.by_repeat):
            score.notes.append(f"{n_unscored} of {len(arm.runs)} repeats have no {metric}")
        scores.append(score)
    return scores


def _decide_standings(scores: SettingScores) -> None:
    """Only fair, whole means compete. Each is tested against the best, with Holm's correction."""
    scored = [score for score in scores if score.by_repeat]
    if not same_draws(scored):
        for score in scored:
            score.notes.append(f"not ranked: {OTHER_DATA}")
        return
    ranked = [score for score in scored if score.whole and not score.method.oracle]
    if not ranked or len(scored) < 2:
        return
    if max(len(score.by_repeat) for score in ranked) >= MIN_PAIRS:
        # One slow method with two repeats must not cost all the others their tests.
        for score in (each for each in ranked if len(each.by_repeat) < MIN_PAIRS):
            score.notes.append(f"{_basis(score)}, too few to rank")
        ranked = [score for score in ranked if len(score.by_repeat) >= MIN_PAIRS]
    _rank(ranked)


def _rank(ranked: SettingScores) -> None:
    counts = {len(score.by_repeat) for score in ranked}
    for score in ranked:
        if len(score.by_repeat) == min(counts) < max(counts):
            score.notes.append(f"{_basis(score)}, on which all in this setting are ranked")
    means = shared_means(ranked)
    top = max(means)
    for score, mean in zip(ranked, means, strict=True):
        score.standing = "best" if mean >= top - ROUNDING else "untested"
    best, rest = ranked[means.index(top)], [s for s in ranked if s.standing == "untested"]
    if min(counts) < MIN_PAIRS:
        return
    p_values = [p_different(best.lead_over(score, range(min(counts)))) or 0.0 for score in rest]
    for score, p in zip(rest, holm(p_values), strict=True):
        score.standing = "worse" if p < ALPHA else "tied"


def _basis(score: Score) -> str:
    n = len(score.by_repeat)
    return "one repeat" if n == 1 else f"mean of {n} repeats"
