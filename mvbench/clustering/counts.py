"""The number of clusters, judged from any method's partitions at several counts.

The first criterion is how well a partition keeps neighbours together, for its fineness. The second
is whether the samples thin out between its clusters, and it can overrule the first. The form of
the first was chosen with the ARI on labelled data in view: see benchmarks/counts.py.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from mvbench.clustering.evidence import COUNTS, Geometry, most_varied
from mvbench.data.views import Views, presence
from mvbench.methods.base import fit_scaling

# The search

FURTHER_COUNTS = (9, 10, 11, 12, 14, 16, 18, 20, 24, 28, 34, 40, 50, 64, 80, 100, 128)
LEAST_MEAN_SIZE = 4
LOOK_AHEAD = 1.5  # times the best count so far
FEW_DIMENSIONS = 10
SEALED = 0.9  # a cohesion
FOUND_AGAIN = 0.75  # Jaccard's index
FEW_SUBSETS = 3
BLURRED = 0.7  # a cohesion
NEAR_TIE = 0.9  # of the highest support


class Search:
    """Among the `given` counts, or without them among any. Nothing is fitted twice.

    fit(count): the labels of the samples in `views`.
    refit(count, number): the rows of that random subset, and their labels on their own.
    """

    def __init__(
        self,
        views: Views,
        given: Sequence[int] | None,
        fit: Callable[[int], np.ndarray],
        refit: Callable[[int, int], tuple[np.ndarray, np.ndarray]],
    ) -> None:
        self.tried: dict[int, np.ndarray] = {}
        self._views, self._given, self._fit, self._refit = views, given, fit, cache(refit)
        self._neighbours = Neighbours.of(views)
        # Gaps are looked for in all views together, and in each alone.
        spaces = [Geometry.of(most_varied(views)).points(), *self._neighbours.points]
        self._islands = cache(lambda count: n_islands(spaces, self._try(count)))

    def run(self, is_noise: bool) -> int | None:
        """The count to suggest. None for noise, or if the method kept to no count."""
        most = max(len(self._views[0]) // LEAST_MEAN_SIZE, 2)
        for count in self._given or [count for count in COUNTS if count <= most]:
            self._try(count)
        if is_noise:
            return None
        if not self._given:
            self._go_on(most)
        best = self._best()
        return best and (self._coarser(best) or self._finer(best) or best)

    def table(self) -> pd.DataFrame:
        """A row for each count that was tried."""
        counts = list(dict.fromkeys(self._given or sorted(self.tried)))
        cohesions, effective = np.transpose(
            [self._neighbours.cohesion(self.tried[c]) for c in counts]
        )
        sizes = [np.unique(self.tried[count], return_counts=True)[1] for count in counts]
        columns = {"cohesion": cohesions, "support": support(cohesions, effective)}
        columns |= {"smallest": [min(each) for each in sizes], "found": list(map(len, sizes))}
        return pd.DataFrame(columns, pd.Index(counts, name="clusters"))

    def rivals(self, count: int) -> list[int]:
        """Those with nearly as much support, if its clusters are blurred and no gap chose it."""
        table = self.table()
        if count != self._best() or table["cohesion"][count] >= BLURRED:
            return []
        is_near = table["support"] > NEAR_TIE * table["support"][count]
        return [c for c in table.index[is_near & (table["found"] == table.index)] if c != count]

    def stability(self, count: int, n_subsets: int) -> float:
        pairs = (self._on_subset(count, number) for number in range(n_subsets))
        return float(np.mean([adjusted_rand_score(*pair) for pair in pairs]))

    def _go_on(self, most: int) -> None:
        """For as long as the evidence rises; then in halved steps on either side of the best."""
        for count in FURTHER_COUNTS:
            last = max(self.tried)
            is_near_best = last < LOOK_AHEAD * (self._best() or 0)
            if count > most or not (is_near_best or self._islands(last) >= last - 1):
                break
            self._try(count)
        while best := self._best():
            below = max((count for count in self.tried if count < best), default=best)
            above = min((count for count in self.tried if count > best), default=most + 1)
            halves = {(below + best) // 2, min((best + above) // 2, 2 * best)} - set(self.tried)
            if not halves:
                return
            for count in sorted(halves):
                self._try(count)

    def _best(self) -> int | None:
        table = self.table()
        kept_to = table["support"][table["found"] == table.index]
        return int(kept_to.idxmax()) if len(kept_to) else None

    def _coarser(self, best: int) -> int | None:
        """In few dimensions a cut through a cluster parts few neighbours, so gaps must decide.

        With a second view, the cut would have parted the neighbours there.
        """
        if len(self._views) > 1:
            return None
        count = best
        while (islands := self._islands(count)) < count:
            if islands == 1 or not self._may_try(islands):
                return None
            count = islands
        is_flat = self._views[0].shape[1] <= FEW_DIMENSIONS
        is_sealed = self._neighbours.cohesion(self.tried[count])[0] >= SEALED
        return count if count < best and (is_flat or is_sealed) else None

    def _finer(self, best: int) -> int | None:
        """The most clusters that all stand apart, and are each found again in subsets.

        Their cohesion can be low, as when only one of the views tells some of them apart.
        """
        for count in sorted(set(map(self._islands, self.tried)), reverse=True):
            if count > best and self._may_try(count) and self._islands(count) == count:
                pairs = (self._on_subset(count, number) for number in range(FEW_SUBSETS))
                if all(worst_overlap(*pair) >= FOUND_AGAIN for pair in pairs):
                    return count
        return None

    def _may_try(self, count: int) -> bool:
        return not self._given or count in self._given

    def _try(self, count: int) -> np.ndarray:
        if count not in self.tried:
            self.tried[count] = self._fit(count)
        return self.tried[count]

    def _on_subset(self, count: int, number: int) -> tuple[np.ndarray, np.ndarray]:
        rows, labels = self._refit(count, number)
        return self.tried[count][rows], labels


# The measures of one partition

NEIGHBOURS = 10
EXPECTED_CLUSTERS = 15  # for which a wide view keeps enough components
LEAST_FOR_DIP = 3
WINDOW = 0.2  # to either side, as a share of the distance between two centres
DIP = 0.8  # samples half-way between two centres, for each one at the emptier of the two


@dataclass(frozen=True)
class Neighbours:
    """For each view that varies, its samples in a few dimensions, and their nearest others."""

    points: Views
    views: list[tuple[np.ndarray, np.ndarray]]  # the rows that have it, and their neighbours

    @classmethod
    def of(cls, views: Views) -> Self:
        spaces, found = [], []
        for X, present in zip(views, presence(views).T, strict=True):
            if len(rows := np.flatnonzero(present)) > 1 and np.ptp(X[rows], axis=0).any():
                spaces.append(fit_scaling(X[rows], "reduced", EXPECTED_CLUSTERS)(X))
                search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(rows) - 1))
                nearest = search.fit(spaces[-1][rows]).kneighbors(return_distance=False)
                found.append((rows, rows[nearest]))
        return cls(spaces, found)

    def cohesion(self, labels: np.ndarray) -> tuple[float, float]:
        """The share of links to neighbours that stay within a cluster, from 0 by chance to 1.

        And the number of equal clusters that would leave as much to chance.
        """
        names, members = np.unique(labels, return_inverse=True)
        links = np.zeros((len(names), len(names)))
        for rows, nearest in self.views:
            # No more than a cluster of mean size has room for.
            nearest = nearest[:, : max(len(rows) // len(names) - 1, 1)]
            np.add.at(links, (members[rows, None], members[nearest]), 1)
        shares = (links + links.T) / max(2 * links.sum(), 1)
        chance = np.square(shares.sum(axis=0)).sum()
        if not 0 < chance < 1:
            return 0.0, 1.0
        return float((shares.trace() - chance) / (1 - chance)), float(1 / chance)


def support(cohesions: np.ndarray, effective_counts: np.ndarray) -> np.ndarray:
    """How much each partition tells, discounted for the neighbours that it parts.

    Of two that part none, the finer wins. Where some partition is clean, parting neighbours is a
    sure sign of a cut through a cluster, and costs more than where all partitions are blurred.
    """
    cohesions = cohesions.clip(min=0)
    return np.asarray(cohesions ** (1 + 3 * cohesions.max()) * np.log(effective_counts))


def n_islands(spaces: Views, labels: np.ndarray) -> int:
    """The groups that remain when clusters are joined unless some space has a dip between them."""
    names = np.unique(labels)
    joined = np.ones((len(names), len(names)), bool)
    for points, present in zip(spaces, presence(spaces).T, strict=True):
        clusters = [points[present & (labels == name)] for name in names]
        for a, b in combinations(range(len(names)), 2):
            if joined[a, b] and _has_dip(clusters[a], clusters[b]):
                joined[a, b] = joined[b, a] = False
    return int(connected_components(joined, directed=False)[0])


def _has_dip(these: np.ndarray, those: np.ndarray) -> bool:
    """Whether the samples thin out along the line between the two centres."""
    if min(len(these), len(those)) < LEAST_FOR_DIP:
        return False
    along = np.concatenate([_way_to(those, these), 1 - _way_to(these, those)])
    first, middle, last = (np.sum(abs(along - at) < WINDOW) for at in (0, 0.5, 1))
    return bool(middle < DIP * min(first, last))


def _way_to(other: np.ndarray, own: np.ndarray) -> np.ndarray:
    """For each of `own`, from 0 at the centre of its fellows to 1 at that of the `other` cluster.

    A centre that it had a part in would lean towards it, and in many dimensions open a false dip.
    """
    starts = (own.sum(axis=0) - own) / (len(own) - 1)
    lines = other.mean(axis=0) - starts
    return np.asarray(((own - starts) * lines).sum(axis=1) / (np.square(lines).sum(axis=1) + 1e-12))


def worst_overlap(labels: np.ndarray, again: np.ndarray) -> float:
    """Jaccard's index of the cluster that is found again least well."""
    shared = stats.contingency.crosstab(labels, again).count
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return float((shared / either).max(axis=1).min())


# The comparison of counts, for the page and the terminal

LEGEND = (
    "Cohesion: the share of nearest neighbours in the same cluster, from 0 by chance to 1.",
    "Support: grows with the cohesion and with the number of clusters. The highest is suggested, "
    "unless the gaps between the clusters clearly speak for another count.",
    "Stability: agreement (ARI) with the clusters of random 80% subsets; 1 is perfect.",
)


def comparison_cells(comparison: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, for the page and the terminal."""
    shown = comparison.drop(columns="suggested")
    if (shown["found"] == shown["clusters"]).all():
        shown = shown.drop(columns="found")
    rows = [
        [*map(_figure, row.values()), "suggested" if chosen else ""]
        for row, chosen in zip(shown.to_dict("records"), comparison["suggested"], strict=True)
    ]
    return [*shown.columns, ""], rows


def _figure(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.3f}" if isinstance(value, float) else str(value)
