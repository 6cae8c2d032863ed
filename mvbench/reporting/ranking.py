"""Mean ranks over datasets, among the methods that can fairly be ranked on all of them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvbench.reporting.document import Item, Table, in_legend
from mvbench.reporting.partitions import always_degenerate
from mvbench.reporting.scores import Score, SettingScores, same_draws
from mvbench.reporting.sentences import p_value
from mvbench.stats.paired import ALPHA
from mvbench.stats.ranks import RankTest, rank_test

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
