"""k-means on the concatenated views."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mvbench import Method
from mvbench.toolkit import (
    Views,
    check_integers,
    check_scaling,
    fill_absent,
    fit_kmeans,
    observed_means,
)


class ConcatKMeans(Method):
    """Fill each absent view with its mean, put the views side by side, and run k-means.

    n_init: k-means restarts.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    search_space = {"scaling": ("auto", "standard")}

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: int | None = None,
        *,
        n_init: int = 10,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_init = n_init
        self.scaling = scaling

    def check_params(self) -> None:
        check_integers(self, n_init=1)
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = self.prepare(Xs)
        self.means_ = observed_means(views)
        features = self._concatenate(views)
        self.kmeans_ = fit_kmeans(features, self.n_clusters, self.random_state, self.n_init)
        # KMeans.fit labels centred data, whose rounding can break a tie the other way.
        self.labels_ = self.kmeans_.predict(features)
        return self

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        """The nearest centre; an absent view is filled with its mean in the training data."""
        features = self._concatenate(self.prepare(Xs, reset=False))
        return self.kmeans_.predict(features)

    def _concatenate(self, views: Views) -> np.ndarray:
        return np.hstack(fill_absent(views, self.means_))
