"""Regularised multi-set canonical correlation analysis, then k-means."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mvbench import Method, Unsuitable
from mvbench.toolkit import (
    Components,
    Seed,
    Views,
    check_between,
    check_integers,
    check_scaling,
    directions,
    fit_kmeans,
    linked,
    pairwise_covariance,
    presence,
    private_rng,
    top_eigenpairs,
)


class MultisetCCA(Method):
    """Project every view on the directions in which the views agree, and cluster the mean.

    The directions solve C w = e (D + R) w, where C is the covariance of all views' principal
    components, D its diagonal blocks and R the ridge. Each block of C comes from the samples that
    have both of its views, so no sample needs to be complete.

    n_components: principal components per view.
    n_directions: canonical directions; 0 means twice `n_clusters`.
    ridge: added to each component's variance, as a multiple of the mean one in its view.
    n_init: k-means restarts.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    search_space = {
        "n_components": (20, 50, 100),
        "ridge": (0.03, 0.3, 3.0, 30.0),
        "scaling": ("auto", "standard"),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        n_components: int = 50,
        n_directions: int = 0,
        ridge: float = 0.3,
        n_init: int = 10,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_components = n_components
        self.n_directions = n_directions
        self.ridge = ridge
        self.n_init = n_init
        self.scaling = scaling

    def check_params(self) -> None:
        check_integers(self, n_components=1, n_directions=0, n_init=1)
        check_between(self, "ridge", 0, 10**6)
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = self.prepare(Xs)
        mask, rng = presence(views), private_rng(self.random_state)
        if not linked(mask):
            raise Unsuitable(
                "Some views share no sample with the rest, so they cannot be correlated. "
                "Leave them out, or check that the sample ids agree between the views."
            )
        self.components_ = [
            Components.fit(X[rows], self.n_components, rng)
            for X, rows in zip(views, mask.T, strict=True)
        ]
        widths = [len(components.variances) for components in self.components_]
        if not any(widths):
            raise Unsuitable("Every view is constant, so there is nothing to cluster by.")
        covariance = pairwise_covariance(self._whitened(views), mask, widths)
        count = min(self.n_directions or 2 * self.n_clusters, len(covariance))
        self.eigenvalues_, vectors = top_eigenpairs(covariance, count, dense=True)
        # A direction counts by how much of it the views share.
        self.projection_ = vectors * np.sqrt(self.eigenvalues_.clip(min=0))
        scores = self._scores(views)
        self.spread_ = math.sqrt(np.square(scores).mean())
        points = directions(scores, self.spread_)
        self.kmeans_ = fit_kmeans(points, self.n_clusters, rng, self.n_init)
        self.labels_ = self.kmeans_.predict(points)
        return self

    def transform(self, Xs: Sequence[Any]) -> np.ndarray:
        """The canonical scores of each sample, averaged over the views that it has."""
        return self._scores(self.prepare(Xs, reset=False))

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        """The nearest centre, from whichever views a sample has."""
        points = directions(self.transform(Xs), self.spread_)
        return self.kmeans_.predict(points)

    def _whitened(self, views: Views) -> np.ndarray:
        """All views' components side by side, times (D + R)^-1/2; zero where a view is absent."""
        blocks = [
            np.nan_to_num(own(X)) / np.sqrt(own.variances + self.ridge * own.variances.mean())
            for own, X in zip(self.components_, views, strict=True)
            if own.variances.size
        ]
        return np.hstack(blocks)

    def _scores(self, views: Views) -> np.ndarray:
        varying = [components.variances.size > 0 for components in self.components_]
        counts = presence(views)[:, varying].sum(axis=1, keepdims=True)
        return self._whitened(views) @ self.projection_ / counts.clip(min=1)
