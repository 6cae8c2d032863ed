"""Whether a dataset has clusters at all. A method returns some either way.

k-means divides the samples, and two kinds of data made to have no clusters: the same features,
each shuffled among the samples; and one Gaussian cloud of the same covariance, as in SigClust
(Liu, Hayes, Nobel and Marron, JASA 2008).
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sklearn.cluster import KMeans

from mvbench.clustering.geometry import Geometry
from mvbench.data.views import Views, presence

LEAST_SAMPLES = 12
COUNTS = range(2, 9)
N_REFERENCES = 12
CLEAR = 4.5  # standard deviations of the references
SPLIT = 0.1  # of a feature's variance, within its two parts; a uniform feature keeps 0.25
AROUND = 8
GAP_CHANCE = 1e-3
FEW_FEATURES = 50  # among more, one may be split by chance

Finding = Literal["clusters", "continuum", "noise"]


@dataclass(frozen=True)
class Structure:
    """For each count, the share of the variance that stays within the clusters of k-means."""

    counts: list[int]
    observed: np.ndarray
    shuffled: np.ndarray  # (references, counts)
    cloud: np.ndarray
    has_split_feature: bool  # shuffling keeps the clusters that a single feature makes

    def is_tighter_than(self, references: np.ndarray) -> np.ndarray:
        logs = np.log(references)
        return logs.mean(axis=0) - np.log(self.observed) > CLEAR * logs.std(axis=0, ddof=1) + 1e-3

    @property
    def finding(self) -> Finding:
        related = self.is_tighter_than(self.shuffled).any()
        if self.has_split_feature or (related and self.is_tighter_than(self.cloud).any()):
            return "clusters"
        return "continuum" if related else "noise"


def structure_of(
    views: Views, wanted: Sequence[int], rng: np.random.RandomState
) -> Structure | None:
    """None if the samples are too few to tell. The largest `wanted` count is among those tried."""
    n_samples = len(views[0])
    if n_samples < LEAST_SAMPLES:
        return None
    counts = sorted({min(count, n_samples // 3) for count in (*COUNTS, max(wanted))})
    geometry, n_features = Geometry.of(views), sum(X.shape[1] for X in views)
    shuffled = (Geometry.of([_shuffled(X, rng) for X in views]) for _ in range(N_REFERENCES))
    clouds = (_cloud(geometry, rng) for _ in range(N_REFERENCES))
    return Structure(
        counts,
        _within(geometry, counts, rng),
        np.array([_within(each, counts, rng) for each in shuffled]),
        np.array([_within(each, counts, rng) for each in clouds]),
        any(_is_split(feature, n_features) for X in views for feature in X.T),
    )


def _is_split(feature: np.ndarray, n_features: int) -> bool:
    """Whether its distinct values fall into parts of at least a tenth each."""
    values = np.unique(feature[~np.isnan(feature)]).astype(np.float64)
    n, trim = len(values), len(values) // 10 + 1
    if n < LEAST_SAMPLES:
        return False
    # Beside the median of the steps around it, a step of a smooth density is rarely this long.
    steps = np.diff(values)
    at = trim + steps[trim:-trim].argmax()
    usual = np.median(np.delete(steps, at)[max(at - AROUND, 0) : at + AROUND])
    if n * n_features * (1 + steps[at] / usual / (2 * AROUND)) ** -AROUND < GAP_CHANCE:
        return True
    if n < 2 * LEAST_SAMPLES or n_features > FEW_FEATURES:
        return False
    sizes = np.arange(trim, n - trim)
    between = (values - values.mean()).cumsum()[sizes - 1] ** 2 / (sizes * (n - sizes))
    return bool(between.max() > (1 - SPLIT) * values.var())


def _shuffled(X: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    rows, X = presence([X])[:, 0], X.copy()
    X[rows] = np.random.default_rng(rng.randint(2**31)).permuted(X[rows], axis=0)
    return X


def _cloud(geometry: Geometry, rng: np.random.RandomState) -> Geometry:
    """With exactly the covariance of the data, so that only the shape differs."""
    n_samples, width = geometry.scores.shape
    _, spreads, axes = np.linalg.svd(geometry.points(), full_matrices=False)
    draws = rng.standard_normal((n_samples, min(n_samples, width)))
    points = np.linalg.qr(draws - draws.mean(axis=0))[0] * spreads @ axes
    return replace(geometry, scores=points * geometry.mask[:, geometry.view_of])


def _within(geometry: Geometry, counts: list[int], rng: np.random.RandomState) -> np.ndarray:
    points = geometry.points()
    total = len(points) * points.var(axis=0).sum()
    with warnings.catch_warnings(action="ignore"):  # of fewer distinct points than clusters
        inertias = [KMeans(k, n_init=2, random_state=rng).fit(points).inertia_ for k in counts]
    return (np.array(inertias) + 1e-9) / (total + 1e-9)
