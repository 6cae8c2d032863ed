"""Mean ranks over datasets, among the methods that can fairly be ranked on all of them.

Methods are ranked only over datasets and repeats that all of them ran.

So each set of datasets that some method finished makes a tier, of every method that has them all.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from mvbench.analysis.partitions import always_degenerate
from mvbench.analysis.safeness import safeness_tests
from mvbench.analysis.scores import Score, SettingScores, same_draws, scores_of
from mvbench.records import COMPLETE_ONLY, Results, Run, Series
from mvbench.reporting.document import Item, Table, in_legend
from mvbench.reporting.wording import listed, p_value
from mvbench.stats.paired import ALPHA, mean_interval
from mvbench.stats.ranks import RankTest, mean_ranks, rank_intervals, rank_test

_FEW_DATASETS = 10


@dataclass(frozen=True)
class Ranking:
    metric: str
    oracles: dict[str, bool]  # by the method's title, in the order of the test's ranks
    test: RankTest
    left_out: list[str]  # methods
    n_settings_left_out: int
    outdated: list[str]  # methods that are ranked with such runs

    @property
    def ranks(self) -> list[tuple[str, float]]:
        """The best first."""
        pairs = zip(self.oracles, self.test.mean_ranks, strict=True)
        return sorted(pairs, key=lambda pair: pair[1])

    @property
    def sentence(self) -> str:
        test = self.test
        relation = "= " if test.p >= 0.001 else ""  # a smaller one is shown with <
        parts = [
            f"Friedman's test over {test.n_datasets} datasets "
            f"{'shows a' if test.p < ALPHA else 'shows no'} difference between the methods "
            f"(chi-squared {test.statistic:.2f}, p {relation}{p_value(test.p)}); "
            f"Nemenyi's critical difference is {test.critical_difference:.2f} ranks."
        ]
        if test.n_datasets < _FEW_DATASETS:
            parts.append("With so few datasets, the test is weak and its p approximate.")
        if self.left_out:
            names = ", ".join(self.left_out)
            parts.append(
                "Left out, as oracles, points of a grid, degenerate, or short of repeats or "
                f"samples: {names}."
            )
        if self.n_settings_left_out:
            parts.append(
                f"Settings left out, as unfinished or unpaired: {self.n_settings_left_out}."
            )
        if self.outdated:
            parts.append(f"With outdated runs: {', '.join(self.outdated)}.")
        return " ".join(parts)


def ranking(fields: Sequence[SettingScores], needed: Collection[str] = ()) -> Ranking | None:
    """None with fewer than two datasets or methods. A setting counts if it has a `needed` title.

    A dataset counts once, by the mean over its settings: its rates are not independent evidence.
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
    if len(titles) < 2:
        return None
    by_dataset = defaultdict(list)
    for whole in usable:
        scores = [whole[title] for title in titles]
        by_dataset[scores[0].setting.dataset].append([s.sign * (s.mean or 0) for s in scores])
    if len(by_dataset) < 2:
        return None
    return Ranking(
        fields[0][0].metric,
        {title: oracles[title] for title in titles},
        rank_test([np.mean(means, axis=0).tolist() for means in by_dataset.values()]),
        [title for title in oracles if title not in titles],
        len(fields) - len(usable),
        [title for title in titles if any(whole[title].series.warnings for whole in usable)],
    )


def rank_rows(found: Ranking) -> list[dict[str, Any]]:
    return [
        {
            "metric": found.metric,
            "label": title,
            "oracle": found.oracles[title],
            "mean_rank": rank,
            "n_datasets": found.test.n_datasets,
            "friedman_statistic": found.test.statistic,
            "friedman_p": found.test.p,
            "critical_difference": found.test.critical_difference,
            "left_out": found.left_out,
        }
        for title, rank in found.ranks
    ]


def rank_table(found: Ranking) -> Table:
    rows = [
        [Item(title), Item(f"{rank:.2f}", "aside" if found.oracles[title] else "")]
        for title, rank in found.ranks
    ]
    legend = "Ranked by the mean over each dataset's settings; 1 is best. " + in_legend(
        found.sentence
    )
    title = f"Mean rank by {found.metric} across datasets"
    return Table(title, ["method", "mean rank"], 1, blocks=[rows], legend=legend)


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
