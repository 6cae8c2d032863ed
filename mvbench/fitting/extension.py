"""Extending a partition to samples that a method without `predict` left unlabelled."""

import numpy as np
from scipy import sparse

from mvbench.data.views import Views, flatten, presence

MOST_CLUSTERS = 1000  # bounds the work on a partition into singletons
_ROWS_AT_ONCE = 2048


def extended(Xs: Views, labels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The labels, with each `wanted` sample in the cluster of the nearest centre.

    The labelled samples have every view, and give the centres and the scales. Features are
    standardised, and the squared distance is the sum over a sample's views of its mean over each
    view's features.
    """
    clusters, sizes = np.unique(labels[labels >= 0], return_counts=True)
    clusters = np.sort(clusters[np.argsort(-sizes, kind="stable")[:MOST_CLUSTERS]])
    known = np.flatnonzero(np.isin(labels, clusters))
    views = [_Centres(X, known, clusters.searchsorted(labels[known])) for X in flatten(Xs)]
    result, rows = labels.copy(), np.flatnonzero(wanted)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        result[some] = clusters[np.sum([view.distances(some) for view in views], axis=0).argmin(1)]
    return result


class _Centres:
    """Of one view."""

    def __init__(self, X: np.ndarray, known: np.ndarray, members: np.ndarray) -> None:
        observed = X[known]
        self._X, self._mean = X, observed.mean(axis=0, dtype=np.float64)
        spread = observed.std(axis=0, dtype=np.float64)
        varies = np.ptp(observed, axis=0) > 0
        self._weight = varies / np.where(varies, spread, 1) / np.sqrt(max(varies.sum(), 1))
        shares = 1 / np.bincount(members)[members]
        averaging = sparse.csr_array((shares, (members, np.arange(len(known)))))
        self._centres = (averaging @ observed - self._mean) * self._weight

    def distances(self, rows: np.ndarray) -> np.ndarray:
        """(rows, clusters), up to a constant in each row; zero where the view is absent."""
        X = (self._X[rows] - self._mean) * self._weight
        return np.where(presence([X]), (self._centres**2).sum(axis=1) - 2 * X @ self._centres.T, 0)
