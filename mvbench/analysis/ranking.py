"""Mean ranks over datasets. Methods are ranked only over datasets that all of them finished.

`rank_experiment` ranks an experiment's methods by their means. The leaderboard's `Board` ranks on
the masks that all methods met, and has a tier for each set of datasets that some method finished.
"""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Literal

import numpy as np

from mvbench.analysis.partitions import always_degenerate
from mvbench.analysis.rows import as_shown
from mvbench.analysis.safeness import safeness_tests
from mvbench.analysis.scores import (
    Score,
    SettingScores,
    Unit,
    chosen_metrics,
    same_draws,
    scores_of,
)
from mvbench.errors import InputError
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import ExperimentEntry
from mvbench.records import COMPLETE_ONLY, MethodRecord, Results, Run, Series
from mvbench.stats.paired import mean_interval
from mvbench.stats.ranks import RankTest, mean_ranks, rank_intervals, rank_test
from mvbench.storage.exports import locate, read_export

LEADERBOARD = "leaderboard"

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


def _ranked(entrants: list[Entrant]) -> list[Entrant]:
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
        _ranked([entrant(title) for title in titles]),
        left_out={title: why_left_out(title) for title in oracles if title not in titles},
        n_settings_left_out=len(fields) - len(usable),
        outdated=[t for t in titles if any(whole[t].series.warnings for whole in usable)],
    )


@dataclass(frozen=True)
class Board:
    """The leaderboard at one rate."""

    series: Sequence[Series]
    metric: str
    own: Collection[str] = ()  # the titles of a user's rows
    other_rates: Sequence[Series] = ()
    planned: Sequence[str] = ()  # the names of the methods that it is to have
    description: str = ""

    @cached_property
    def scores(self) -> dict[str, dict[str, Score]]:
        """By the method's title and then the dataset's, finished or not."""
        found: dict[str, dict[str, Score]] = defaultdict(dict)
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

    def tiers(self) -> list[Ranking]:
        """The widest first. If a user has rows, only the tiers that those rows make."""
        sets = dict.fromkeys(tuple(self.finished(title)) for title in self.own or self.scores)
        return [self.tier(list(names)) for names in sorted(sets, key=len, reverse=True) if names]

    def tier(self, datasets: list[str]) -> Ranking:
        """Of the methods that finished these datasets, if any did."""
        members = [
            [scores[name] for name in datasets]
            for title, scores in self.scores.items()
            if set(datasets) <= set(self.finished(title))
        ]
        n_repeats = min((len(score.values) for scores in members for score in scores), default=0)
        fair: list[Entrant] = []
        others: list[Entrant] = []
        for scores in members:
            entrant = Entrant(scores, np.array([score.values[:n_repeats] for score in scores]))
            (fair if all(score.rankable for score in scores) else others).append(entrant)
        fair.sort(key=lambda each: -each.merits.mean())  # which orders equal ranks
        return Ranking(self.metric, datasets, _ranked(fair), others)

    def by_rate(self) -> dict[float, Ranking]:
        """The tier of all its datasets, at each rate at which some method finished them."""
        at_rate = defaultdict(list)
        for series in [*self.series, *self.other_rates]:
            at_rate[series.setting.rate or 0].append(series)
        widest = {r: Board(at_rate[r], self.metric).tier(self.datasets) for r in sorted(at_rate)}
        return {rate: tier for rate, tier in widest.items() if tier.entrants}

    def verdicts(self, entrant: Entrant) -> Counter[str]:
        """The headline verdicts on incomplete samples, where there is a complete-only arm."""
        compared = [
            series.model_copy(update={"metrics": dict([*series.metrics.items()][:1])})
            for series in (score.series for score in entrant.scores)
            if COMPLETE_ONLY in series.arms
        ]
        tests = safeness_tests(Results("", compared))
        return Counter(t.verdict for t in tests if t.headline and t.claim == "incomplete")


def shipped_board(metric: str | None, rate: float | None, own: Sequence[Results] = ()) -> Board:
    """At the experiment's first rate, unless another is given."""
    experiments = catalog().entries(ExperimentEntry)
    entries = [entry for entry in experiments if entry.name.partition("-")[0] == LEADERBOARD]
    definitions = {entry.name: tomllib.loads(entry.path.read_text("utf-8")) for entry in entries}
    definition = definitions[LEADERBOARD]
    planned = [name for each in definitions.values() for name in each["methods"]]
    rate = definition["rates"][0] if rate is None else rate
    exported = as_shown(read_export(locate(LEADERBOARD)))
    every_rate = [series.with_method(imported=False) for series in exported.series]
    shipped = [series for series in every_rate if series.setting.rate == rate]
    if not shipped:
        rates = ", ".join(sorted({f"{series.setting.rate:g}" for series in every_rate}))
        raise InputError(f"No results are shipped at rate {rate:g}. Choose from: {rates}.")
    (metric,) = chosen_metrics(Results(LEADERBOARD, every_rate), [metric] if metric else [])[:1]
    if not any(metric in run.scores for series in shipped for run in series.runs):
        raise InputError(f"The shipped runs have no score '{metric}'.")
    new = _to_add(own, shipped, rate)
    return Board(
        [*shipped, *new],
        metric,
        own=dict.fromkeys(series.method.title for series in new),
        other_rates=[series for series in every_rate if series.setting.rate != rate],
        planned=planned,
        description=definition["description"],
    )


def _to_add(own: Sequence[Results], shipped: Sequence[Series], rate: float) -> list[Series]:
    by_setting = {series.setting.key: series for series in shipped}
    added = {}
    for results in own:
        matching = [s for s in results.own.series if s.setting.key in by_setting and s.runs]
        if not matching:
            raise InputError(
                f"'{results.name}' has no run in a setting of the leaderboard at rate {rate:g}. "
                "Choose another with --rate, or make some with: "
                f"mvbench run {LEADERBOARD} --rate {rate:g} --method YOURS"
            )
        for series in matching:
            if not same_draws([series, by_setting[series.setting.key]]):
                raise InputError(
                    f"{series.title} met other data or masks than the shipped runs, so they cannot "
                    "be ranked together. Check the dataset's file, and run it again."
                )
            added[series.key] = series
    # A user's run of a method that is shipped adds nothing.
    known = {(series.method.title, series.setting.key) for series in shipped}
    return [s for s in added.values() if (s.method.title, s.setting.key) not in known]
