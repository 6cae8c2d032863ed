"""A method's scores in a setting."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal, cast

from mvbench.errors import unknown
from mvbench.records import FULL, Arm, MethodRecord, Results, Run, Series, Setting
from mvbench.reporting.means import PARTIAL, doubts, shortfalls
from mvbench.reporting.partitions import always_degenerate
from mvbench.reporting.units import SAMPLE_SETS, Unit, unit_of
from mvbench.stats.paired import sample_std

Standing = Literal["best", "tied", "worse", "untested", "unranked"]

GRID_POINT = "one point of a grid, so not ranked"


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
    place: int | None = None  # 1 for the best mean of its setting, 2 for the next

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

    @property
    def fair(self) -> bool:
        """Whether it was not chosen with the labels, nor stands among others to be so chosen."""
        return not (self.method.oracle or self.method.is_grid_point)

    @cached_property
    def rankable(self) -> bool:
        return self.whole and self.fair and not always_degenerate(self.series)

    @property
    def unit(self) -> Unit:
        return unit_of(self.series, self.metric)

    def run(self, repeat: int) -> Run:
        return cast(Run, self.arm.runs[repeat])

    def outcome(self, repeat: int) -> Hashable:
        """Equal for repeats that gave the same scores on the same data and mask."""
        draws, scores = self.series.same_draw_as, self.run(repeat).scores
        if repeat >= len(draws):
            return repeat
        # A score without labels may come from a subsample, which changes with the shuffle.
        names = [name for name in self.series.metrics if name not in self.series.label_free]
        if not names and self.run(repeat).partition_id:
            return draws[repeat], self.run(repeat).partition_id
        rounded = (round(scores.get(name, 0), 6) for name in names or self.series.metrics)
        return draws[repeat], *rounded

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


def same_draws(methods: Iterable[Series | Score]) -> bool:
    """Whether, repeat by repeat, all the runs met the same data and mask."""
    draws = {
        (repeat, run.data_id, run.mask_id)
        for each in methods
        for repeat, run in enumerate((each.arm if isinstance(each, Score) else each.full).runs)
        if run is not None
    }
    return len(draws) == len({repeat for repeat, _, _ in draws})


def scores_of(methods: list[Series], metric: str) -> SettingScores:
    directions = {name: higher for series in methods for name, higher in series.metrics.items()}
    suffixes = [s for s in ("", *SAMPLE_SETS) if metric.removesuffix(s) in directions]
    if not suffixes:
        return []
    sign = 1 if directions[metric.removesuffix(suffixes[0])] else -1
    scores = []
    for series in methods:
        arm = series.full
        notes = shortfalls(arm) + doubts(series, arm)
        notes += [GRID_POINT] if series.method.is_grid_point else []
        score = Score(series, metric, sign, notes=notes)
        if arm.partial and suffixes[0] in ("", "_incomplete"):
            score.partial = True
            score.notes.append(PARTIAL)
        if n_unscored := len(arm.finished) - len(score.by_repeat):
            why = "".join([f" ({run.reason})" for run in arm.finished if run.reason][:1])
            score.notes.append(f"{n_unscored} of {len(arm.runs)} repeats have no {metric}{why}")
        scores.append(score)
    return scores
