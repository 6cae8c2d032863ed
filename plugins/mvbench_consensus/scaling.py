"""A scaling that neither a column's unit nor one wild sample can sway."""

from dataclasses import dataclass

import numpy as np

from mvbench.toolkit import unit_rows

_SPARSE_BELOW = 0.1  # the share of the varying columns' entries that are not zero
_MEASURED_ABOVE = 0.5  # the same share, in one column of a sparse view
_TAIL = 200  # one value in so many, at each end of a column, may be wild


@dataclass(frozen=True)
class SparseScaling:
    """Counts of words and their like: square roots, idf weights, and rows of unit length."""

    weights: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, counts: np.ndarray) -> "SparseScaling":
        """`counts` are each column's entries that are not zero; 0 for a constant column."""
        weights = np.where(counts > 0, np.log1p(len(X) / counts.clip(min=1)), 0)
        # A column that is mostly filled, such as an age among indicators, has a unit of its own.
        measured = counts > _MEASURED_ABOVE * len(X)
        if measured.any():
            counted = X[:, (counts > 0) & ~measured]
            typical = np.median(np.abs(counted[counted != 0]))
            weights[measured] *= np.sqrt(typical / np.median(np.abs(X[:, measured]), axis=0))
        return cls((weights / weights.sum()).astype(np.float32))  # so that no length overflows

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return unit_rows(_roots(X) * self.weights)


@dataclass(frozen=True)
class DenseScaling:
    """Measurements: square roots if none is negative, then each column's usual range as 0 to 1.

    The range, unlike the standard deviation, leaves a column that is nearly always zero quiet.
    """

    roots: bool
    low: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray) -> "DenseScaling":
        tail = min(1 + len(X) // _TAIL, (len(X) - 1) // 4)
        low, high = np.sort(X.T, axis=1)[:, [tail, -1 - tail]].T
        roots = bool((low[high > low] >= 0).all())
        if roots:
            low, high = _roots(low), _roots(high)
        return cls(roots, low, np.where(high > low, high - low, np.inf))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        scaled = _roots(X) if self.roots else X.copy()
        with np.errstate(over="ignore"):  # which the clip undoes
            scaled -= self.low
            scaled /= self.spread
        return scaled.clip(-1, 2, out=scaled)


def robust_scaling(observed: np.ndarray) -> SparseScaling | DenseScaling:
    """The scaling that suits a view, fitted on its observed rows."""
    varying = (observed != observed[0]).any(axis=0)
    counts = np.count_nonzero(observed, axis=0) * varying
    if counts.sum() < _SPARSE_BELOW * len(observed) * varying.sum():
        return SparseScaling.fit(observed, counts)
    return DenseScaling.fit(observed)


def _roots(X: np.ndarray) -> np.ndarray:
    roots = np.abs(X)
    return np.copysign(np.sqrt(roots, out=roots), X, out=roots)
