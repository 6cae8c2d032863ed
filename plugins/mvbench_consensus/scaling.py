"""A scaling that neither a column's unit nor one wild sample can sway."""

from dataclasses import dataclass

import numpy as np

from mvbench._toolkit.kmeans import unit_rows

_SPARSE_BELOW = 0.25  # the share of entries that are not zero
_TAIL = 200  # one value in so many, at each end of a column, may be wild


@dataclass(frozen=True)
class SparseScaling:
    """Counts and their like: square roots, then rows of unit length, which is Hellinger's distance.

    Standardising would make a rare word as loud as a common one.
    """

    weights: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray) -> "SparseScaling":
        return cls((np.ptp(X, axis=0) > 0).astype(np.float32))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return unit_rows(np.copysign(np.sqrt(np.abs(X)), X) * self.weights)


@dataclass(frozen=True)
class DenseScaling:
    """Measurements: wild values clipped, square roots if none is negative, then unit variance."""

    low: np.ndarray
    high: np.ndarray
    roots: bool
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray) -> "DenseScaling":
        tail = min(1 + len(X) // _TAIL, (len(X) - 1) // 3)
        low, high = np.sort(X, axis=0)[[tail, -1 - tail]].astype(np.float64)
        reach = high - low
        roots = bool((low[reach > 0] >= 0).all())
        low, high = low - reach, high + reach
        if roots:
            low, high = low.clip(min=0), high.clip(min=0)
        tamed = _tamed(X, low, high, roots)
        spread = np.where(reach > 0, tamed.std(axis=0), np.inf)
        return cls(low, high, roots, tamed.mean(axis=0), spread)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        tamed = _tamed(X, self.low, self.high, self.roots)
        return ((tamed - self.mean) / self.spread).astype(np.float32)


def _tamed(X: np.ndarray, low: np.ndarray, high: np.ndarray, roots: bool) -> np.ndarray:
    clipped = X.clip(low, high)
    return np.sqrt(clipped) if roots else clipped


def robust_scaling(observed: np.ndarray) -> SparseScaling | DenseScaling:
    """The scaling that suits a view, fitted on its observed rows."""
    sparse = np.count_nonzero(observed) < _SPARSE_BELOW * observed.size
    return (SparseScaling if sparse else DenseScaling).fit(observed)
