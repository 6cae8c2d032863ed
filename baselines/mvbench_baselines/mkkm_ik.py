"""MKKM-IK (Liu et al., 2020): multiple kernel k-means with incomplete kernels."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mvbench import Method, Needs
from mvbench._toolkit.algebra import operator
from mvbench._toolkit.common import SEARCHED_SCALINGS, shared_by_trials
from mvbench._toolkit.graphs import cluster_embedding
from mvbench.toolkit import (
    Seed,
    check_choice,
    check_integers,
    check_scaling,
    presence,
    top_eigenpairs,
)
from mvbench_baselines.shared.kernels import MAX_SAMPLES, check_room, settled, varying, view_kernel

_MAX_ITERATIONS = 31
_TOLERANCE = 1e-4
_RIDGE = 1e-3  # the released code's; it is not in the paper


class MKKMIK(Method):
    """Minimise sum_v w_v^2 tr(G_v (I - H H')), also over the absent rows of each kernel G_v.

    initial_fill: "zero" or "mean", the first guess at those rows.
    n_init: k-means restarts.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(max_samples=MAX_SAMPLES)
    search_space = {"initial_fill": ("zero", "mean"), "scaling": SEARCHED_SCALINGS}

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        initial_fill: str = "zero",
        n_init: int = 50,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.initial_fill = initial_fill
        self.n_init = n_init
        self.scaling = scaling

    def check_params(self) -> None:
        check_choice(self, "initial_fill", ("zero", "mean"))
        check_integers(self, n_init=1)
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = varying(self.prepare(Xs))
        mask = presence(views)
        check_room(mask.sum(axis=0).tolist())
        kernels = [
            ImputedKernel(shared_by_trials(view_kernel)(X[rows]), rows, self.initial_fill)
            for X, rows in zip(views, mask.T, strict=True)
        ]
        weights = np.full(len(views), 1 / len(views))
        objective: list[float] = []
        while len(objective) < _MAX_ITERATIONS and not settled(objective, _TOLERANCE):
            H = _embedding(kernels, weights, self.n_clusters)
            # H can explain a kernel of low rank entirely, which then takes all the weight.
            inverse = 1 / np.array([kernel.impute(H) for kernel in kernels]).clip(min=1e-9)
            weights = inverse / inverse.sum()
            objective.append(float(1 / inverse.sum()))
        self.embedding_, self.weights_, self.curves_ = H, weights, {"objective": objective}
        self.labels_ = cluster_embedding(H, self.n_clusters, self.random_state, self.n_init)
        return self


class ImputedKernel:
    """G = [I T]' A [I T], observed rows first. T = left @ right has rank K at most."""

    def __init__(self, observed_kernel: np.ndarray, observed: np.ndarray, fill: str) -> None:
        self.A, self.observed = observed_kernel, observed
        self.left = np.full((len(self.A), 1), 1 / len(self.A) if fill == "mean" else 0.0)
        self.right = np.ones((1, len(observed) - len(self.A)))

    def __matmul__(self, x: np.ndarray) -> np.ndarray:
        product = np.empty_like(x)
        y = self.A @ (x[self.observed] + self.left @ (self.right @ x[~self.observed]))
        product[self.observed] = y
        product[~self.observed] = self.right.T @ (self.left.T @ y)
        return product

    def impute(self, H: np.ndarray) -> float:
        """Fit the absent rows to H, and return what H leaves unexplained, tr(G) - tr(H' G H)."""
        H_o, H_m, identity = H[self.observed], H[~self.observed], np.eye(H.shape[1])
        R = np.linalg.inv(H_o.T @ H_o + _RIDGE * identity)
        self.left, self.right = H_o @ R, H_m.T
        P, E = H_o.T @ (self.A @ H_o), H_m.T @ H_m
        N = identity + R @ E
        return float(np.trace(self.A) + np.trace(R @ P @ R @ E - N.T @ P @ N))


def _embedding(kernels: list[ImputedKernel], weights: np.ndarray, k: int) -> np.ndarray:
    def multiply(x: np.ndarray) -> np.ndarray:
        return np.tensordot(weights**2, [G @ x for G in kernels], axes=1)

    return top_eigenpairs(operator(len(kernels[0].observed), multiply), k)[1]
