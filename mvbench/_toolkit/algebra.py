"""Unit rows, eigenvectors and principal components, the same on every run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from mvbench.fitting.costs import shared_by_trials


def unit_rows(X: np.ndarray) -> np.ndarray:
    """Return `X` with each row scaled to length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    return X / np.where(lengths > 0, lengths, 1)


_DENSE_UP_TO = 300  # rows; below this a full solver is about as quick as Lanczos
_LEAST_SHARE = 1e-6  # of the first component's variance; less is float32 rounding


def operator(size: int, multiply: Callable[[np.ndarray], np.ndarray]) -> LinearOperator:
    """A symmetric matrix known only by `multiply`, which maps (size, m) to (size, m)."""
    return LinearOperator(
        (size, size), lambda x: multiply(x.reshape(size, 1)), matmat=multiply, dtype=np.float64
    )


def top_eigenpairs(A: Any, k: int, *, dense: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the `k` largest eigenvalues of a symmetric matrix, and their eigenvectors.

    The eigenvalues are in falling order, by value and not by magnitude. The eigenvectors are the
    columns of an (n, k) array. Each is signed so that its entry of largest magnitude is positive.

    A: a symmetric (n, n) array, sparse array or LinearOperator.
    dense: always use the full solver, which takes O(n^3) time. By default, a large matrix gets the
        Lanczos method. That is slow if the eigenvalues lie close together, and can miss the copies
        of a repeated eigenvalue.
    """
    n = A.shape[0]
    if dense or n <= max(_DENSE_UP_TO, 5 * k):
        matrix = A if isinstance(A, np.ndarray) else A @ np.eye(n)
        values, vectors = linalg.eigh(matrix, subset_by_index=(n - k, n - 1))
        if len(values) < k:  # LAPACK's partial solver can lose some of many equal eigenvalues
            values, vectors = linalg.eigh(matrix, driver="evd")
    else:
        start = np.random.RandomState(0).standard_normal(n)
        # Without `rng`, Lanczos restarts would draw fresh entropy.
        values, vectors = eigsh(A, k, which="LA", v0=start, tol=1e-8, rng=0)
    order = np.argsort(-values, kind="stable")[:k]
    return values[order], fix_signs(vectors[:, order])


def fix_signs(vectors: np.ndarray) -> np.ndarray:
    """Each column turned so that its entry of largest magnitude is positive."""
    peaks = vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])]
    return vectors * np.where(peaks < 0, -1, 1)


def polar(B: np.ndarray) -> np.ndarray:
    """The Q with orthonormal columns (rows, if B is wide) that maximises tr(Q'B)."""
    left, _, right = np.linalg.svd(B, full_matrices=False)
    return left @ right


@dataclass(frozen=True)
class Components:
    """The leading principal components of one view.

    Create it with `Components.fit(observed, most, rng)`, which takes these arguments:

    observed: the view's rows, without the absent ones.
    most: the largest number of components to keep. A component without variance is dropped, so a
        constant or empty view has none.
    rng: a NumPy RandomState.

    Then call the result on any rows of the view, to project them on the components. An absent row
    stays NaN.
    """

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
        from sklearn.decomposition import PCA

        # Centred here, because PCA's solver for tall data would centre the float32 products.
        pca = PCA(min(most, n_samples - 1, n_features), random_state=rng).fit(observed - mean)
        variances = pca.explained_variance_.astype(np.float64)
        kept = variances > _LEAST_SHARE * variances[0]
        return cls(mean, pca.components_[kept].T, variances[kept])

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return ((X - self.mean) @ self.axes).astype(np.float64)


def directions(Z: np.ndarray, spread: float) -> np.ndarray:
    """Append a constant column to `Z`, and return the rows scaled to length 1.

    Use it before k-means, to cluster by angle. In many dimensions, the extra column hardly changes
    the angles. In one or two dimensions, it keeps clusters apart that lie in the same direction
    from the origin, or at the origin.

    Z: an array of shape (samples, dimensions).
    spread: the value in the extra column. Give the size of a typical entry of `Z`.
    """
    return unit_rows(np.column_stack([Z, np.full(len(Z), spread)]))


def pairwise_covariance(features: np.ndarray, mask: np.ndarray, widths: list[int]) -> np.ndarray:
    """Return the covariance matrix of the features of all views, although some views are absent.

    The block for two views is computed from the samples that have both. If those samples are fewer
    than the columns of the wider view, the block is mostly noise, which would dominate the leading
    eigenvectors. Such a block is shrunk: its sums are divided by that number of columns, and not by
    the number of samples.

    features: the centred views side by side, with zeros where a view is absent.
    mask: a boolean array of shape (samples, views), as `presence` returns it.
    widths: the number of columns of each view.
    """
    shared = mask.T.astype(np.float64) @ mask
    divisors = np.maximum(shared, np.maximum.outer(widths, widths))
    view_of = np.repeat(np.arange(len(widths)), widths)
    return features.T @ features / divisors[np.ix_(view_of, view_of)]
