"""Methods are ranked only over datasets and repeats that all of them ran.

So each set of datasets that some method finished makes a tier, of every method that has them all.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from mvbench.records import COMPLETE_ONLY, Results, Run, Series
from mvbench.reporting.partitions import always_degenerate
from mvbench.reporting.safeness import safeness_tests
from mvbench.reporting.scores import Score, scores_of
from mvbench.reporting.sentences import listed
from mvbench.stats.paired import mean_interval
from mvbench.stats.ranks import mean_ranks, rank_intervals

Interval = tuple[float | None, float | None]
ByMethod = dict[str, dict[str, Score]]  # by the method's title, then the dataset's


@dataclass(frozen=True)
class Standing:
    """One method in one tier."""

    scores: list[Score]  # by dataset
    values: np.ndarray  # (datasets, repeats)
    mean_rank: float | None = None  # None for an oracle, or a degenerate result
    rank_interval: Interval = (None, None)

    @property
    def title(self) -> str:
        return self.scores[0].method.title

    @property
    def rankable(self) -> bool:
        return all(score.rankable for score in self.scores)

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
    def mean_text(self) -> str:
        """With half of its interval."""
        top = self.interval[1]
        return self.scores[0].unit.mean_and_std(self.mean, None if top is None else top - self.mean)

    @property
    def runs(self) -> list[Run]:
        return [run for score in self.scores for run in score.arm.finished]

    @property
    def cpu_seconds(self) -> float:
        return fmean(fmean(score.arm.values("cpu_seconds")) for score in self.scores)


@dataclass(frozen=True)
class Tier:
    datasets: list[str]
    standings: list[Standing]  # the best first

    @property
    def title(self) -> str:
        return listed(self.datasets) if len(self.datasets) < 4 else f"{len(self.datasets)} datasets"

    @property
    def n_repeats(self) -> int:
        return int(self.standings[0].values.shape[1])

    @property
    def ranked(self) -> list[Standing]:
        return [each for each in self.standings if each.mean_rank is not None]


@dataclass(frozen=True)
class Board:
    series: Sequence[Series]
    metric: str

    @cached_property
    def scores(self) -> ByMethod:
        """Finished or not."""
        found: ByMethod = defaultdict(dict)
        for series in self.series:
            for score in scores_of([series], self.metric):
                found[series.method.title][series.setting.dataset_title] = score
        return dict(found)

    @cached_property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys(series.setting.dataset_title for series in self.series))

    def finished(self, title: str) -> list[str]:
        scores = self.scores[title]
        return [name for name in self.datasets if name in scores and scores[name].whole]

    def tiers(self, titles: Collection[str]) -> list[Tier]:
        """Those of the datasets that these methods finished, the widest first."""
        sets = dict.fromkeys(tuple(self.finished(title)) for title in titles)
        return [self.tier(list(names)) for names in sorted(sets, key=len, reverse=True) if names]

    @cached_property
    def _verdicts(self) -> dict[int, str]:
        """The headline verdict of each series that has a complete-only arm."""
        compared = {
            id(series): series.model_copy(update={"metrics": dict([*series.metrics.items()][:1])})
            for series in self.series
            if COMPLETE_ONLY in series.arms
        }
        tests = safeness_tests(Results("", list(compared.values())))
        found = {id(t.series): t.verdict for t in tests if t.headline and t.claim == "incomplete"}
        return {key: found[id(series)] for key, series in compared.items() if id(series) in found}

    def verdicts(self, standing: Standing) -> Counter[str]:
        keys = (id(score.series) for score in standing.scores)
        return Counter(self._verdicts[key] for key in keys if key in self._verdicts)

    def tier(self, datasets: list[str]) -> Tier:
        """Of the methods that finished these datasets, if any did."""
        members = [
            [scores[name] for name in datasets]
            for title, scores in self.scores.items()
            if set(datasets) <= set(self.finished(title))
        ]
        n_repeats = min((len(score.values) for scores in members for score in scores), default=0)
        standings = [
            Standing(scores, np.array([score.values[:n_repeats] for score in scores]))
            for scores in members
        ]
        fair = [each for each in standings if each.rankable]
        others = [each for each in standings if not each.rankable]
        if fair:
            values = np.array([each.scores[0].sign * each.values for each in fair])
            ranks = zip(mean_ranks(values.mean(axis=2).T), rank_intervals(values), strict=True)
            fair = [
                replace(each, mean_rank=float(rank), rank_interval=interval)
                for each, (rank, interval) in zip(fair, ranks, strict=True)
            ]
            fair.sort(key=lambda each: (each.mean_rank, -each.scores[0].sign * each.mean))
        return Tier(datasets, fair + others)
