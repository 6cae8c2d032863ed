"""A method's scores in a setting: their unit, their mean, and whether they may be ranked."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal, cast, get_args

from mvbench.analysis.partitions import always_degenerate
from mvbench.errors import unknown
from mvbench.records import EXTENDED, FULL, Arm, MethodRecord, Results, Run, Series, Setting, Status
from mvbench.stats.paired import sample_std

RISK = "risk"
SAMPLE_SETS = {"_complete": "complete", "_incomplete": "incomplete", "_held_out": "held-out"}

Standing = Literal["best", "tied", "worse", "untested", "unranked"]
# Why a standing says less than it might: the methods met other draws; or this one has fewer repeats
# than another, or leads on so few that no other can be tested against it.
Limit = Literal["other-draws", "fewer-repeats", "leads-on-few"]


@dataclass(frozen=True)
class Unit:
    """How a metric's values are printed: a share in percent, anything else as it is."""

    share: bool

    @property
    def factor(self) -> int:
        return 100 if self.share else 1

    def figure(self, value: float | None, *, signed: bool = False) -> str:
        if value is None:
            return "-"
        sign = "+" if signed else ""
        if self.share:
            return f"{round(100 * value, 2) + 0.0:{sign}.2f}"
        value = round(value, 12) + 0.0
        return f"{value:{sign}.2g}" if 0 < abs(value) < 0.01 else f"{value:{sign}.3f}"

    def change(self, value: float | None) -> str:
        return self.figure(value, signed=True)

    def mean_and_std(self, mean: float | None, std: float | None) -> str:
        if std is None:
            return self.figure(mean)
        like_the_mean = not self.share and abs(mean or 0) >= 0.01
        return f"{self.figure(mean)} ± {f'{std:.3f}' if like_the_mean else self.figure(std)}"

    def axis(self, name: str, word: str = "%") -> str:
        return f"{name} ({word})" if self.share else name


PERCENT, AS_IT_IS = Unit(True), Unit(False)


def split_score(series: Series, name: str) -> tuple[str, str]:
    """The metric, and the suffix of the set of samples."""
    suffixes = (s for s in (*SAMPLE_SETS, EXTENDED) if name.endswith(s))
    suffix = "" if name in series.metrics else next(suffixes, "")
    return name.removesuffix(suffix), suffix


def unit_of(series: Series, name: str) -> Unit:
    metric = split_score(series, name)[0]
    is_plain = metric == RISK or (metric in series.scales and series.scales[metric].share is False)
    return AS_IT_IS if is_plain else PERCENT


def counts(arm: Arm) -> dict[str, int]:
    statuses = get_args(Status)
    return {"n_planned": len(arm.runs)} | {f"n_{name}": arm.count(name) for name in statuses}


def moments(arm: Arm, metrics: Iterable[str]) -> dict[str, float | None]:
    """The standard deviation is the sample's, with n - 1."""
    figures: dict[str, float | None] = {}
    for name in (*metrics, "cpu_seconds"):
        values = arm.values(name)
        figures[f"{name}_mean"] = fmean(values) if values else None
        figures[f"{name}_std"] = sample_std(values)
    return figures


@dataclass
class Score:
    """One arm of one method, in one setting, on one metric."""

    series: Series
    metric: str
    sign: int  # 1 where higher is better
    variant: str = FULL
    partial: bool = False  # scored on fewer samples than the metric stands for
    # `comparison.scores_by_setting` decides the rest.
    standing: Standing = "unranked"
    place: int | None = None  # 1 for the best mean of its setting, 2 for the next
    limit: Limit | None = None
    # Why the highest ranked mean has no place: a higher one that is not ranked, or a lower one
    # that is ahead on the masks that both met.
    displaced_by: "Score | None" = field(default=None, repr=False, compare=False)
    untested_pairs: tuple[int, int] | None = None  # with the best: all, and the too few distinct

    @cached_property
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

    def means_beside(self, other: "Score") -> tuple[float, float]:
        """Its own and the other's, on the masks that both met. Both must be whole."""
        n = min(len(self.by_repeat), len(other.by_repeat))
        return fmean(self.values[:n]), fmean(other.values[:n])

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

    @cached_property
    def outcomes(self) -> dict[int, Hashable]:
        """By repeat. Equal for repeats that gave the same scores on the same data and mask."""
        draws, metrics = self.series.same_draw_as, self.series.metrics
        # A score without labels may come from a subsample, which changes with the shuffle.
        names = [name for name in metrics if name not in self.series.label_free]

        def result(run: Run) -> Hashable:
            if not names and run.partition_id:
                return run.partition_id
            return tuple(round(run.scores.get(name, 0), 6) for name in names or metrics)

        # A draw that no other repeat has needs no look at its scores.
        shared = {draw for repeat, draw in enumerate(draws) if draw != repeat}
        return {
            repeat: (draws[repeat], result(self.run(repeat)))
            if repeat < len(draws) and draws[repeat] in shared
            else repeat
            for repeat in self.by_repeat
        }

    def lead_over(self, other: "Score", repeats: Sequence[int]) -> list[float]:
        return [self.sign * (self.by_repeat[r] - other.by_repeat[r]) for r in repeats]

    def n_lost_beside(self, other: "Score") -> int:
        """The repeats that ended without a score here, though the other has one."""
        return sum(
            run is not None and repeat not in self.by_repeat and repeat in other.by_repeat
            for repeat, run in enumerate(self.arm.runs)
        )


SettingScores = list[Score]  # the methods of one setting


def scores_of(methods: list[Series], metric: str) -> SettingScores:
    directions = {name: higher for series in methods for name, higher in series.metrics.items()}
    suffixes = [s for s in ("", *SAMPLE_SETS) if metric.removesuffix(s) in directions]
    if not suffixes:
        return []
    sign = 1 if directions[metric.removesuffix(suffixes[0])] else -1
    needs_all = suffixes[0] in ("", "_incomplete")
    return [Score(s, metric, sign, partial=needs_all and s.full.partial) for s in methods]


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
