"""PVC: S.-Y. Li, Y. Jiang and Z.-H. Zhou, "Partial Multi-View Clustering", AAAI 2014."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from mvbench import Method, Needs
from mvbench._toolkit.common import SEARCHED_SCALINGS, check_memory
from mvbench._toolkit.graphs import cluster_embedding
from mvbench.toolkit import (
    Seed,
    Views,
    check_between,
    check_integers,
    check_scaling,
    presence,
    private_rng,
)

_TOLERANCE = 1e-6
_ENTRIES_AT_ONCE = 2**20  # of the small systems that are solved together


class PVC(Method):
    """Non-negative factorisation of every view, with one sparse code for each sample.

    Minimises  J = sum_v |X_v - Z[rows that have v] B_v|^2 + sum_i mu_i sum_j z_ij  over Z, B >= 0.
    A feature that has negative values is shifted to start at zero.

    lam: the weight of sparsity; mu_i is lam times the features that sample i has, over n_clusters.
        The authors' 0.01 suits raw counts; on wide rows of unit length it zeroes the codes.
    max_iter: rounds on the complete samples, and again on all. Shrinking Z while growing B always
        lowers J, so this limit is part of the method.
    n_init: random starts on the complete samples; that of lowest J goes on. The authors make one.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(min_views=2, min_complete=1, max_samples=200_000)
    search_space = {"lam": (1e-6, 1e-5, 1e-4, 1e-3, 1e-2), "scaling": SEARCHED_SCALINGS}

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        lam: float = 1e-6,
        max_iter: int = 20,
        n_init: int = 5,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.lam = lam
        self.max_iter = max_iter
        self.n_init = n_init
        self.scaling = scaling

    def check_params(self) -> None:
        check_between(self, "lam", 0)
        check_integers(self, max_iter=1, n_init=1)
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        Xs = self.prepare(Xs)
        check_memory(24 * sum(X.size for X in Xs), "Use fewer samples or features.")
        rng = private_rng(self.random_state)
        lowest = [np.minimum(np.nanmin(X, axis=0), 0) for X in Xs]
        for X, low in zip(Xs, lowest, strict=True):
            X -= low
        complete = np.asarray(presence(Xs).all(axis=1))
        paired = [X[complete] for X in Xs]
        starts = (self._start(paired, complete, rng) for _ in range(self.n_init))
        _, codes, bases = min(starts, key=lambda start: start[0])
        del paired, starts  # frees that copy of the data

        model = Factorisation(Xs, codes, bases, self.lam)
        # Here the authors' stopping rule leaves the norms unsquared.
        self.curves_ = {"objective": model.run(self.max_iter, power=1)}
        self.embedding_ = model.codes
        self.labels_ = cluster_embedding(model.codes, self.n_clusters, rng, n_init=20)
        return self

    def _start(
        self, paired: Views, complete: np.ndarray, rng: np.random.RandomState
    ) -> tuple[float, np.ndarray, Views]:
        """J, all codes and the bases, after a random start is fitted to the complete samples."""
        codes = rng.uniform(size=(len(complete), self.n_clusters))
        bases = [rng.uniform(size=(self.n_clusters, X.shape[1])) for X in paired]
        model = Factorisation(paired, codes[complete], bases, self.lam)
        curve = model.run(self.max_iter, power=2)
        codes[complete] = model.codes
        return curve[-1], codes, model.bases


class Factorisation:
    """Codes (samples, t) and one basis (t, features) a view, with the steps that lower J."""

    def __init__(self, Xs: Views, codes: np.ndarray, bases: Views, lam: float) -> None:
        self.mask = presence(Xs)
        self.observed = [
            X[rows].astype(np.float64) for X, rows in zip(Xs, self.mask.T, strict=True)
        ]
        self.codes, self.bases = codes, bases
        self.mu = lam * (self.mask @ [X.shape[1] for X in Xs]) / codes.shape[1]

    def run(self, max_iter: int, power: int) -> list[float]:
        """Alternate until J, with its norms raised to `power`, settles. Returns J per round."""
        complete = np.asarray(self.mask.all(axis=1))
        curve, previous = [], np.inf
        for _ in range(max_iter):
            self.solve_codes(~complete)
            self.solve_bases()
            self.solve_codes(complete)
            curve.append(self.objective())
            value = self.objective(power)
            if len(curve) > 1 and (
                abs(value - previous) < _TOLERANCE * value or value <= _TOLERANCE
            ):
                break
            previous = value
        return curve

    def solve_codes(self, chosen: np.ndarray) -> None:
        linear = np.zeros_like(self.codes)
        for X, B, rows in zip(self.observed, self.bases, self.mask.T, strict=True):
            linear[rows] += X @ B.T
        linear -= self.mu[:, None] / 2
        grams = np.array([B @ B.T for B in self.bases])
        for pattern in np.unique(self.mask[chosen], axis=0):
            rows = chosen & (self.mask == pattern).all(axis=1)
            self.codes[rows] = minimise_nonnegative(
                grams[pattern].sum(axis=0), linear[rows], self.codes[rows]
            )

    def solve_bases(self) -> None:
        for v, X in enumerate(self.observed):
            Z = self.codes[self.mask[:, v]]
            self.bases[v] = minimise_nonnegative(Z.T @ Z, X.T @ Z, self.bases[v].T).T

    def objective(self, power: int = 2) -> float:
        total = self.mu @ self.codes.sum(axis=1)
        for X, B, rows in zip(self.observed, self.bases, self.mask.T, strict=True):
            Z = self.codes[rows]
            # |X - Z B|^2, expanded so that the residual is never formed.
            error = np.vdot(X, X) - 2 * np.vdot(Z.T @ X, B) + np.vdot(Z.T @ Z, B @ B.T)
            total += max(error, 0) ** (power / 2)
        return float(total)


def minimise_nonnegative(Q: np.ndarray, linear: np.ndarray, start: np.ndarray) -> np.ndarray:
    """For each row c of `linear`, the w >= 0 that minimises w'Qw - 2c'w.

    A faint pull towards `start` keeps a singular Q solvable. It leaves an unused factor where it
    was, as the authors' coordinate descent does, so that the factor can come back into use.
    """
    pull = 1e-10 * np.where(Q.diagonal() > 0, Q.diagonal(), 1)
    Q, linear = Q + np.diag(pull), linear + pull * start
    # Most rows keep their zeros from one round to the next, and then one linear system solves them.
    free = start > 0
    W = solve_on_supports(Q, linear, free)
    optimal = np.where(free, W >= 0, linear <= W @ Q).all(axis=1)
    R = cholesky(Q)
    targets = solve_triangular(R, linear.T, trans="T").T
    for row in np.flatnonzero(~optimal):
        W[row] = nnls(R, targets[row], maxiter=30 * len(Q))[0]
    return W


def solve_on_supports(Q: np.ndarray, linear: np.ndarray, free: np.ndarray) -> np.ndarray:
    """For each row c, the minimiser of w'Qw - 2c'w among the w that are zero where not `free`."""
    W, size = np.empty_like(linear), max(_ENTRIES_AT_ONCE // Q.size, 1)
    for first in range(0, len(W), size):
        rows = slice(first, first + size)
        systems = np.where(free[rows, :, None] & free[rows, None], Q, np.eye(len(Q)))
        W[rows] = np.linalg.solve(systems, (linear[rows] * free[rows])[..., None])[..., 0]
    return W
