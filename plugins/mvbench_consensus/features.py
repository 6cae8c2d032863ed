"""A view's rows as points on a sphere, and two sets of functions of those points."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from mvbench.toolkit import Components, directions
from mvbench_consensus.scaling import robust_scaling

_N_COMPONENTS = 50
_SPARE_AXES = 14
_POWER_STEPS = 3
_N_ANCHORS = 400
_LEAST_SHARE = 1e-5  # of the first eigenvalue; less is float32 rounding
_LEAST_STRENGTH = 1e-6  # less is the rounding of unit points that coincide


@dataclass(frozen=True)
class Sphere:
    """Maps a view's rows to the directions of their principal components."""

    scaling: Callable[[np.ndarray], np.ndarray]
    components: Components

    @classmethod
    def fit(cls, observed: np.ndarray, robust: bool, rng: np.random.RandomState) -> "Sphere | None":
        """None for a view in which nothing varies."""
        if len(observed) < 2:
            return None
        scaling = robust_scaling(observed) if robust else np.asarray
        components = principal_components(scaling(observed), rng)
        return cls(scaling, components) if components.variances.size else None

    def __call__(self, X: np.ndarray) -> np.ndarray:
        spread = math.sqrt(self.components.variances.mean())
        return directions(self.components(self.scaling(X)), spread).astype(np.float32)


@dataclass(frozen=True)
class Basis:
    """Centred functions of a view's points, orthonormal on the weighted points of their fit.

    weights: of those points, with mean 1.
    values: (points, functions), on those points.
    strengths: each function's sum of squares before it was normalised, falling.
    """

    lift: Callable[[np.ndarray], np.ndarray]
    mean: np.ndarray
    axes: np.ndarray
    weights: np.ndarray
    values: np.ndarray
    strengths: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (self.lift(points) - self.mean) @ self.axes

    def shrinkage(self, ridge: float, n_clusters: int) -> np.ndarray:
        """The share of each function that ridge regression keeps.

        The ridge is a multiple of the K-th strength, as K clusters need about K functions.
        """
        penalty = ridge * self.strengths[:n_clusters].min(initial=np.inf)
        return self.strengths / (self.strengths + penalty)


@dataclass(frozen=True)
class Kernel:
    """The Gaussian kernel between unit points and fixed anchors."""

    anchors: np.ndarray
    width: float

    def __call__(self, points: np.ndarray) -> np.ndarray:
        exponents = (points @ self.anchors.T - 1) * (2 / self.width)
        return np.exp(exponents.clip(-30, 0))  # smaller values would multiply to slow denormals


def principal_components(X: np.ndarray, rng: np.random.RandomState) -> Components:
    """The toolkit's, but in fewer passes over a wide view: the last axes need not be exact."""
    if min(X.shape) <= 2 * _N_COMPONENTS or not np.ptp(X, axis=0).any():
        return Components.fit(X, _N_COMPONENTS, rng)
    mean = X.mean(axis=0, dtype=np.float64).astype(X.dtype)
    centred = X - mean
    axes = rng.standard_normal((X.shape[1], _N_COMPONENTS + _SPARE_AXES)).astype(X.dtype)
    for _ in range(_POWER_STEPS):
        axes = linalg.qr(centred.T @ (centred @ axes), mode="economic")[0]
    scores = centred @ axes
    values, vectors = _eigenpairs(scores.T @ scores)
    variances = values[:_N_COMPONENTS].astype(np.float64) / (len(X) - 1)
    return Components(mean, axes @ vectors[:, :_N_COMPONENTS], variances)


def side_by_side(parts: Sequence[np.ndarray], mask: np.ndarray) -> np.ndarray:
    """One row for each sample, from each view's present rows. An absent view gives zeros."""
    blocks = [np.zeros((len(mask), part.shape[1]), np.float32) for part in parts]
    for block, part, rows in zip(blocks, parts, mask.T, strict=True):
        block[rows] = part
    return np.hstack(blocks)


def linear_basis(points: np.ndarray, weights: np.ndarray) -> Basis:
    return _principal(np.asarray, np.eye(points.shape[1], dtype=np.float32), points, weights)


def kernel_basis(
    points: np.ndarray, weights: np.ndarray, n_clusters: int, rng: np.random.RandomState
) -> Basis:
    """Nystrom's kernel principal components, with a kernel as wide as a cluster of mean size."""
    anchors = points[rng.permutation(len(points))[:_N_ANCHORS]]
    squared = np.sort(2 - 2 * anchors @ anchors.T, axis=1)
    width = float(squared[:, max(len(anchors) // max(n_clusters, 2), 1)].mean())
    kernel = Kernel(anchors, max(width, 1e-3))  # duplicates could leave no width at all
    values, vectors = _eigenpairs(kernel(anchors))
    return _principal(kernel, vectors / np.sqrt(values), points, weights)


def _principal(
    lift: Callable[[np.ndarray], np.ndarray],
    mixing: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
) -> Basis:
    """The principal components of `lift(points) @ mixing`."""
    lifted = lift(points)
    weights = (weights / weights.mean()).astype(np.float32)
    mean = weights @ lifted / len(points)
    features = (lifted - mean) @ mixing
    weighted = features * np.sqrt(weights)[:, None]
    strengths, vectors = _eigenpairs(weighted.T @ weighted)
    real = strengths > _LEAST_STRENGTH
    strengths, vectors = strengths[real], vectors[:, real] / np.sqrt(strengths[real])
    return Basis(lift, mean, mixing @ vectors, weights, features @ vectors, strengths)


def _eigenpairs(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those that are more than rounding, falling."""
    values, vectors = linalg.eigh(gram, driver="evd")
    kept = np.flatnonzero(values > _LEAST_SHARE * values[-1])[::-1]
    return values[kept], vectors[:, kept]
