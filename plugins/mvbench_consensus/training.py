"""The samples and views to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from mvbench import Unsuitable
from mvbench._toolkit.common import ALL_CONSTANT
from mvbench.toolkit import Views, presence
from mvbench_consensus.features import Basis, Sphere, kernel_basis, linear_basis

# The label of a sample with one view is only that view's opinion. At full weight, the view
# would learn its own mistakes.
_UNCHECKED_WEIGHT = 0.3


@dataclass(frozen=True)
class Training:
    """The views in which something varies, on a bounded number of the samples that have one.

    rows, views: their numbers in the data.
    mask: (rows, views), which are present.
    points: for each view, its present rows on its sphere.
    """

    rows: np.ndarray
    views: list[int]
    mask: np.ndarray
    spheres: list[Sphere]
    points: list[np.ndarray]

    @classmethod
    def draw(cls, Xs: Views, most: int, robust: bool, rng: np.random.RandomState) -> "Training":
        mask = presence(Xs)
        rows = choose_rows(mask, most, rng)
        views, spheres, points = [], [], []
        for view, X in enumerate(Xs):
            observed = X[rows[mask[rows, view]]]
            if sphere := Sphere.fit(observed, robust, rng):
                views.append(view)
                spheres.append(sphere)
                points.append(sphere(observed))
        if not views:
            raise Unsuitable(ALL_CONSTANT)
        return cls(rows, views, mask[rows][:, views], spheres, points).keep([True] * len(views))

    def keep(self, wanted: Sequence[bool]) -> "Training":
        """Only these views, and the rows that have one of them."""
        mask = self.mask[:, wanted]
        left = mask.any(axis=1)
        views, spheres = list(compress(self.views, wanted)), list(compress(self.spheres, wanted))
        return Training(
            self.rows[left], views, mask[left], spheres, list(compress(self.points, wanted))
        )

    @property
    def shared(self) -> np.ndarray:
        """Which rows have several views."""
        return self.mask.sum(axis=1) > 1

    @property
    def weights(self) -> np.ndarray:
        return np.where(self.shared, 1, _UNCHECKED_WEIGHT)

    def linear_bases(self) -> list[Basis]:
        return [
            linear_basis(points, self.weights[rows])
            for points, rows in zip(self.points, self.mask.T, strict=True)
        ]

    def kernel_bases(self, n_clusters: int, rng: np.random.RandomState) -> list[Basis]:
        return [
            kernel_basis(points, self.weights[rows], n_clusters, rng)
            for points, rows in zip(self.points, self.mask.T, strict=True)
        ]


def choose_rows(mask: np.ndarray, most: int, rng: np.random.RandomState) -> np.ndarray:
    """At most `most` random row numbers, rising; half have several views, if so many do.

    Only those samples tie the views together, and they may be too rare to leave to chance.
    """
    order = rng.permutation(len(mask))
    shared = mask[order].sum(axis=1) > 1
    if shared[:most].sum() < most // 2:
        order = np.concatenate(
            [order[shared][: most // 2], order[~shared], order[shared][most // 2 :]]
        )
    return np.sort(order[:most])
