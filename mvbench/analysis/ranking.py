"""Mean ranks over datasets. Methods are ranked only over datasets that all of them finished."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Literal, Self

import numpy as np

from mvbench.analysis.partitions import always_degenerate
from mvbench.analysis.scores import (
    Score,
    SettingScores,
    Unit,
    same_draws,
)
from mvbench.records import MethodRecord, Run
from mvbench.stats.paired import mean_interval
from mvbench.stats.ranks import RankTest, group_letters, mean_ranks, rank_intervals, rank_test

Interval = tuple[float | None, float | None]
LeftOut = Literal["oracle", "grid-point", "not-run", "unfinished", "degenerate"]


@dataclass(frozen=True)
class Entrant:
    """One method in one ranking."""

    scores: list[Score]  # by setting
    values: np.ndarray  # (datasets, repeats), or a single column of means
    mean_rank: float | None = None  # None if it does not compete
    rank_interval: Interval = (None, None)

    @property
    def method(self) -> MethodRecord:
        return self.scores[0].method

    @property
    def unit(self) -> Unit:
        return self.scores[0].unit

    @property
    def merits(self) -> np.ndarray:
        """The values, signed so that higher is better."""
        return self.scores[0].sign * self.values

    @property
    def degenerate_on(self) -> list[str]:
        return [s.setting.dataset_title for s in self.scores if always_degenerate(s.series)]

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def interval(self) -> Interval:
        return mean_interval(self.values.mean(axis=0).tolist()) or (None, None)

    @property
    def runs(self) -> list[Run]:
        return [run for score in self.scores for run in score.arm.finished]

    @property
    def cpu_seconds(self) -> float:
        return fmean(fmean(score.arm.values("cpu_seconds")) for score in self.scores)


@dataclass(frozen=True)
class Ranking:
    metric: str
    datasets: list[str]
    ranked: list[Entrant]  # the best first
    unranked: list[Entrant] = field(default_factory=list)  # shown beside them
    left_out: dict[str, LeftOut] = field(default_factory=dict)  # by title; they are not shown
    n_settings_left_out: int = 0
    outdated: list[str] = field(default_factory=list)  # the titles that are ranked with such runs
    provisional: bool = False  # a tier that is cut down to what a submission ran

    @property
    def entrants(self) -> list[Entrant]:
        return self.ranked + self.unranked

    @property
    def n_repeats(self) -> int:
        return int(self.entrants[0].values.shape[1])

    @cached_property
    def test(self) -> RankTest:
        """It needs two datasets and two ranked methods."""
        return rank_test(np.array([each.merits.mean(axis=1) for each in self.ranked]).T)

    @cached_property
    def groups(self) -> dict[str, str]:
        """By title, the letters that methods share unless `test` tells them apart."""
        if len(self.datasets) < 2 or len(self.ranked) < 2:
            return {}
        titles = (each.method.title for each in self.ranked)
        return dict(zip(titles, group_letters(self.test), strict=True))

    def entrant(self, title: str) -> Entrant:
        return next(each for each in self.entrants if each.method.title == title)

    def lead(self, title: str) -> float:
        """How far its mean is ahead of the mean of the other ranked methods."""
        others = (each.merits.mean() for each in self.ranked if each.method.title != title)
        return float(self.entrant(title).merits.mean() - fmean(others))

    def among(self, titles: Collection[str]) -> Self:
        """These ranked methods alone, with their ranks among themselves."""
        kept = [each for each in self.ranked if each.method.title in titles]
        return replace(self, ranked=with_ranks(kept), unranked=[])


def with_ranks(entrants: list[Entrant]) -> list[Entrant]:
    """With their ranks, the best first. Equal ranks keep their order."""
    if not entrants:
        return []
    merits = np.array([each.merits for each in entrants])
    ranks = zip(entrants, mean_ranks(merits.mean(axis=2).T), rank_intervals(merits), strict=True)
    return [
        replace(each, mean_rank=float(rank), rank_interval=interval)
        for each, rank, interval in sorted(ranks, key=lambda found: found[1])
    ]


def rank_experiment(
    fields: Sequence[SettingScores], needed: Collection[str] = ()
) -> Ranking | None:
    """None with fewer than two datasets or methods. A setting counts if it has a `needed` title.

    A dataset counts once, by the mean over its settings: its rates are not independent evidence.
    In each setting, only the masks that all of the ranked methods met count.
    An oracle would push the fair methods down, so it takes part only if it is needed. A point
    of a grid never does.
    """
    oracles = {score.method.title: score.method.oracle for scores in fields for score in scores}
    points = {s.method.title for scores in fields for s in scores if s.method.is_grid_point}
    competing = [t for t in oracles if t not in points and (not oracles[t] or t in needed)]
    usable: list[dict[str, Score]] = []
    for scores in fields:
        sound = (s for s in scores if s.whole and not always_degenerate(s.series))
        whole = {s.method.title: s for s in sound if s.method.title in competing}
        wanted = not needed or any(title in whole for title in needed)
        if len(whole) > 1 and wanted and same_draws(list(whole.values())):
            usable.append(whole)
    titles = [title for title in competing if all(title in whole for whole in usable)]
    by_dataset = defaultdict(list)
    for whole in usable:
        by_dataset[next(iter(whole.values())).setting.dataset].append(whole)
    if len(titles) < 2 or len(by_dataset) < 2:
        return None

    shared = {id(whole): min(len(whole[t].by_repeat) for t in titles) for whole in usable}

    def entrant(title: str) -> Entrant:
        means = [
            fmean(fmean(whole[title].values[: shared[id(whole)]]) for whole in its)
            for its in by_dataset.values()
        ]
        return Entrant([whole[title] for whole in usable], np.array(means)[:, None])

    def why_left_out(title: str) -> LeftOut:
        if title not in competing:
            return "grid-point" if title in points else "oracle"
        keys = {whole[titles[0]].setting.key for whole in usable}
        own = [s for each in fields for s in each if s.method.title == title]
        own = [score for score in own if score.setting.key in keys]
        if len(own) < len(keys):
            return "not-run"
        return "degenerate" if all(score.whole for score in own) else "unfinished"

    return Ranking(
        fields[0][0].metric,
        list(by_dataset),
        with_ranks([entrant(title) for title in titles]),
        left_out={title: why_left_out(title) for title in oracles if title not in titles},
        n_settings_left_out=len(fields) - len(usable),
        outdated=[t for t in titles if any(whole[t].series.warnings for whole in usable)],
    )
