"""Principal components of a view, and the directions by which they are compared."""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

from mvbench._toolkit.caching import shared_by_trials
from mvbench._toolkit.scaling import unit_rows

_LEAST_SHARE = 1e-6  # of the first component's variance; less is float32 rounding


@dataclass(frozen=True)
class Components:
    """The leading principal axes that carry variance. A constant or empty view has none."""

    mean: np.ndarray
    axes: np.ndarray  # (features, components)
    variances: np.ndarray

    @classmethod
    @shared_by_trials
    def fit(cls, observed: np.ndarray, most: int, rng: np.random.RandomState) -> "Components":
        n_samples, n_features = observed.shape
        if n_samples < 2 or not np.ptp(observed, axis=0).any():
            return cls(np.zeros(n_features), np.zeros((n_features, 0)), np.zeros(0))
        mean = observed.mean(axis=0, dtype=np.float64).astype(observed.dtype)
        # Centred here, because PCA's solver for tall data would centre the float32 products.
        pca = PCA(min(most, n_samples - 1, n_features), random_state=rng).fit(observed - mean)
        variances = pca.explained_variance_.astype(np.float64)
        kept = variances > _LEAST_SHARE * variances[0]
        return cls(mean, pca.components_[kept].T, variances[kept])

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return ((X - self.mean) @ self.axes).astype(np.float64)


def directions(Z: np.ndarray, spread: float) -> np.ndarray:
    """The rows at unit length, after adding one coordinate that always equals `spread`.

    With `spread` the size of a typical coordinate, this is the plain cosine in many dimensions.
    In one or two it keeps apart the clusters that lie along one ray, or at the origin.
    """
    return unit_rows(np.column_stack([Z, np.full(len(Z), spread)]))


def pairwise_covariance(features: np.ndarray, mask: np.ndarray, widths: list[int]) -> np.ndarray:
    """Mean products of centred, zero-filled features, over the samples that have both views.

    A block with fewer such samples than columns is mostly noise, which would win the leading
    eigenvectors. It is divided by its width instead, which shrinks it.
    """
    shared = mask.T.astype(np.float64) @ mask
    divisors = np.maximum(shared, np.maximum.outer(widths, widths))
    view_of = np.repeat(np.arange(len(widths)), widths)
    return features.T @ features / divisors[np.ix_(view_of, view_of)]
