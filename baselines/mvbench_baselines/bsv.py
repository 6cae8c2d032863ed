"""BSV, the best single view: k-means on each mean-filled view."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

from mvbench import Method
from mvbench.toolkit import (
    check_integers,
    check_scaling,
    fill_absent,
    fit_kmeans,
    observed_means,
    private_rng,
)


class BSV(Method):
    """k-means on each view, its absent rows filled with its mean.

    "Best" means most accurate, so the method is an oracle: `alternatives_` holds one labeling
    per view and the harness picks by the true labels. `labels_` is chosen without them: the
    labeling that agrees most with the others, and among equals (two views always tie) the one
    that explains the largest share of its view's variance.

    n_init: k-means restarts per view.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    oracle = True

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
        rng = private_rng(self.random_state)
        labelings, explained = [], []
        for X in fill_absent(views, observed_means(views)):
            model = fit_kmeans(X, self.n_clusters, rng, self.n_init)
            total = len(X) * X.var(axis=0, dtype=np.float64).sum()
            labelings.append(model.labels_)
            explained.append(1 - model.inertia_ / total if total > 0 else 0.0)
        agreement = [
            round(sum(normalized_mutual_info_score(one, other) for other in labelings), 9)
            for one in labelings
        ]
        best = max(range(len(views)), key=lambda view: (agreement[view], explained[view]))
        self.alternatives_ = {f"view {v}": labels for v, labels in enumerate(labelings, start=1)}
        self.labels_ = labelings[best]
        return self
