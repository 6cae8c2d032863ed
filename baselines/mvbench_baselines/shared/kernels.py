"""The one kernel recipe: Gaussian, as wide as the mean distance, centred, with unit diagonal.

Kernels are built in place, as each takes 8 n^2 bytes.
"""

import numpy as np

from mvbench import Unsuitable
from mvbench._toolkit.common import ALL_CONSTANT, check_memory
from mvbench.toolkit import Views, presence

MAX_SAMPLES = 12_000  # one kernel is then 1.1 GiB
_USUAL_LIMIT = 4 * 2**30


def gaussian(X: np.ndarray) -> np.ndarray:
    """exp(-|x - y|^2 / (2 s^2)), where s is the mean distance between two different rows."""
    X = X - X.mean(axis=0, dtype=np.float64)
    kernel = X @ X.T
    squares = kernel.diagonal().copy()
    kernel *= -2
    kernel += squares
    kernel += squares[:, None]
    np.maximum(kernel, 0, out=kernel)
    width = sum(np.sqrt(row).sum() for row in kernel) / max(len(X) * (len(X) - 1), 1)
    kernel *= -0.5 / width**2 if width > 0 else 0
    return np.exp(kernel, out=kernel)


def view_kernel(observed: np.ndarray) -> np.ndarray:
    """The Gaussian kernel of a view's observed rows, centred and then scaled to unit diagonal."""
    kernel = gaussian(observed)
    means = kernel.mean(axis=0)
    kernel -= means
    kernel -= (means - means.mean())[:, None]
    kernel[np.diag_indices_from(kernel)] += 1e-12
    scale = kernel.diagonal() ** -0.5
    kernel *= scale
    kernel *= scale[:, None]
    return kernel


def varying(views: Views) -> Views:
    """The views whose observed rows differ. The centred kernel of any other is zero."""
    kept = [
        X
        for X, rows in zip(views, presence(views).T, strict=True)
        if rows.any() and np.ptp(X[rows], axis=0).any()
    ]
    if not kept:
        raise Unsuitable(ALL_CONSTANT)
    return kept


def check_room(sizes: list[int]) -> None:
    """Raise Unsuitable if square matrices with these numbers of rows are too large together."""
    check_memory(8 * sum(size**2 for size in sizes), "Use fewer samples or views.", _USUAL_LIMIT)


def settled(objective: list[float], tolerance: float, earliest: int = 3) -> bool:
    """Whether the last step, the `earliest` or a later one, changed it by a small share."""
    if len(objective) < earliest:
        return False
    return abs(objective[-1] - objective[-2]) <= tolerance * abs(objective[-1])
