"""What the anchor-graph methods share. Each sample is a convex mix Z of a few anchors."""

from typing import NamedTuple

import numpy as np

from mvbench import Unsuitable
from mvbench._toolkit.common import ALL_CONSTANT, check_memory
from mvbench.toolkit import Views, presence, unit_rows

_LEAST_ERROR = 1e-12


class UnitView(NamedTuple):
    """A view's observed rows at unit length. Absent rows are zero, so products can skip them."""

    X: np.ndarray
    observed: np.ndarray
    squared_norm: float

    def times(self, basis: np.ndarray) -> np.ndarray:
        """X times a (features, anchors) matrix, with a row for every sample."""
        product = np.zeros((len(self.observed), basis.shape[1]))
        product[self.observed] = self.X @ basis
        return product

    def transposed_times(self, Z: np.ndarray) -> np.ndarray:
        return (Z[self.observed].T @ self.X).T

    def error(self, Z: np.ndarray, basis: np.ndarray, product: np.ndarray) -> float:
        """|X - Z basis'|^2 on the observed rows, multiplied out; `product` is `times(basis)`."""
        own = Z[self.observed]
        rebuilt = np.vdot(own.T @ own, basis.T @ basis)
        return max(float(self.squared_norm - 2 * np.vdot(product, Z) + rebuilt), _LEAST_ERROR)


def unit_views(views: Views) -> list[UnitView]:
    found = []
    for X, rows in zip(views, presence(views).T, strict=True):
        unit = unit_rows(X[rows].astype(np.float64))
        found.append(UnitView(unit, rows, float(np.vdot(unit, unit))))
    return found


def informative(views: list[UnitView]) -> list[int]:
    """The views that are not all zero. Any other has no error, and would take all the weight."""
    if not (kept := [v for v, view in enumerate(views) if view.squared_norm > 0]):
        raise Unsuitable(ALL_CONSTANT)
    return kept


def check_anchors(views: Views, n_anchors: int) -> None:
    n = len(views[0])
    if n_anchors > n:
        raise Unsuitable(f"The method needs a sample for each of {n_anchors} anchors, and has {n}.")
    n_bytes = 28 * sum(X.size for X in views) + 8 * (2 * len(views) + 6) * n * n_anchors
    check_memory(n_bytes, "Use fewer samples or features.")


def onto_simplex(Y: np.ndarray) -> np.ndarray:
    """The nearest non-negative rows that sum to one (Duchi et al., ICML 2008, Figure 1)."""
    falling = -np.sort(-Y, axis=1)
    shifts = (falling.cumsum(axis=1) - 1) / np.arange(1, Y.shape[1] + 1)
    return np.maximum(Y - shifts.max(axis=1, keepdims=True), 0)
