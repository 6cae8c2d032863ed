"""Leading eigenvectors and polar factors, the same on every run."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

_DENSE_UP_TO = 300  # rows; below this a full solver is about as quick as Lanczos
# Where SciPy takes a generator for Lanczos restarts, it otherwise draws fresh entropy.
_FIXED_RESTARTS = {"rng": 0} if "rng" in signature(eigsh).parameters else {}


def operator(size: int, multiply: Callable[[np.ndarray], np.ndarray]) -> LinearOperator:
    """A symmetric matrix known only by `multiply`, which maps (size, m) to (size, m)."""
    return LinearOperator(
        (size, size), lambda x: multiply(x.reshape(size, 1)), matmat=multiply, dtype=np.float64
    )


def top_eigenpairs(A: Any, k: int, *, dense: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The k algebraically largest eigenvalues, falling, and their (n, k) eigenvectors.

    `A` is symmetric: an array, a sparse array or an `operator`. Each vector's entry of largest
    magnitude is positive. Lanczos is slow on a flat spectrum and can miss the copies of a
    repeated eigenvalue; `dense` takes the O(n^3) solver, which has neither fault.
    """
    n = A.shape[0]
    if dense or n <= max(_DENSE_UP_TO, 5 * k):
        matrix = A if isinstance(A, np.ndarray) else A @ np.eye(n)
        values, vectors = linalg.eigh(matrix, subset_by_index=(n - k, n - 1))
        if len(values) < k:  # LAPACK's partial solver can lose some of many equal eigenvalues
            values, vectors = linalg.eigh(matrix, driver="evd")
    else:
        start = np.random.RandomState(0).standard_normal(n)
        values, vectors = eigsh(A, k, which="LA", v0=start, tol=1e-8, **_FIXED_RESTARTS)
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
