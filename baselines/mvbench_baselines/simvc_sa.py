"""SIMVC-SA: Y. Wen, S. Wang, K. Liang, W. Liang, X. Wan, X. Liu, S. Liu, J. Liu and E. Zhu,
"Scalable Incomplete Multi-View Clustering with Structure Alignment", ACM Multimedia 2023. Follows
the authors' code.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from mvbench import Method
from mvbench._toolkit.algebra import polar
from mvbench._toolkit.common import SEARCHED_SCALINGS
from mvbench._toolkit.graphs import cluster_embedding
from mvbench.toolkit import (
    Seed,
    check_between,
    check_choice,
    check_integers,
    check_positive,
    check_scaling,
    draw_seeds,
    private_rng,
)
from mvbench_baselines.shared.anchors import (
    UnitView,
    check_anchors,
    informative,
    onto_simplex,
    unit_views,
)
from mvbench_baselines.shared.kernels import settled

_GRID_ANCHORS, _GRID_LAMS = (1, 2, 5), (1e-4, 1e-2, 1.0, 1e2, 1e4)
_TOLERANCE, _FEWEST_ITERATIONS = 1e-6, 10


class SIMVCSA(Method):
    """An anchor graph for each view, rotated onto one consensus; k-means on its unit rows.

    The consensus is solved for the samples at hand, so there is no `predict`.

    anchors_per_cluster: each view's anchors number so many times the clusters.
    lam: the weight of the graphs' distance from the consensus.
    mu: the weight of the penalty that spreads a sample over the anchors.
    max_iter: the most iterations.
    n_init: k-means restarts.
    grid: also fit the authors' 90 settings of the first three, for `alternatives_`.
    scaling: of each view; see `mvbench.Method`. Rows then go to unit
        length, which is all that the authors do.
    """

    revision = 1
    search_space = {
        "anchors_per_cluster": _GRID_ANCHORS,
        "lam": _GRID_LAMS,
        "mu": (0.0, *_GRID_LAMS),
        "scaling": SEARCHED_SCALINGS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        anchors_per_cluster: int = 1,
        lam: float = 1.0,
        mu: float = 0.01,
        max_iter: int = 101,
        n_init: int = 20,
        grid: bool = False,
        scaling: str = "standard",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.anchors_per_cluster = anchors_per_cluster
        self.lam = lam
        self.mu = mu
        self.max_iter = max_iter
        self.n_init = n_init
        self.grid = grid
        self.scaling = scaling

    def check_params(self) -> None:
        check_integers(self, anchors_per_cluster=1, max_iter=1, n_init=1)
        check_positive(self, "lam")
        check_between(self, "mu", 0, 2**30)
        check_choice(self, "grid", (True, False))
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        scaled, k = self.prepare(Xs), self.n_clusters
        grid = [each * k for each in _GRID_ANCHORS if self.grid and each * k <= len(scaled[0])]
        check_anchors(scaled, max([self.anchors_per_cluster * k, *grid]))
        order_seed, kmeans_seed = draw_seeds(self.random_state, 2)
        # The start singles out the first rows, and many files are sorted by class.
        order = private_rng(order_seed).permutation(len(scaled[0]))
        views = unit_views([X[order] for X in scaled])
        views, back = [views[v] for v in informative(views)], order.argsort()

        solution = solve(views, self.anchors_per_cluster * k, self.lam, self.mu, self.max_iter)
        self.embedding_, self.curves_ = solution.F[back], {"objective": solution.objectives}
        self.labels_ = cluster_embedding(self.embedding_, k, kmeans_seed, self.n_init)

        self.alternatives_ = {}
        for m, lam, mu in product(grid, _GRID_LAMS, (0.0, *_GRID_LAMS)):
            F = solve(views, m, lam, mu, self.max_iter).F[back]
            name = f"{m} anchors, lam={lam:g}, mu={mu:g}"
            self.alternatives_[name] = cluster_embedding(F, k, kmeans_seed, self.n_init)
        return self


class Solution(NamedTuple):
    F: np.ndarray  # the consensus, (samples, anchors)
    Z: np.ndarray  # (views, samples, anchors)
    A: list[np.ndarray]  # each view's anchors, (features, anchors)
    P: np.ndarray  # the rotations, (views, anchors, anchors)
    weights: np.ndarray
    objectives: list[float]


def solve(views: list[UnitView], m: int, lam: float, mu: float, max_iter: int) -> Solution:
    """Alternate on sum_v g_v^2 |X_v - Z_v A_v'|^2 + lam |Z_v P_v' - F|^2 + mu |Z_v|^2."""
    n_views, n = len(views), len(views[0].observed)
    Z = np.tile(np.eye(1, m), (n_views, n, 1))
    P = np.tile(np.eye(m), (n_views, 1, 1))
    weights, errors, objectives = np.full(n_views, 1 / n_views), np.empty(n_views), list[float]()
    aligned = Z.copy()
    for _ in range(max_iter):
        A = [polar(view.transposed_times(Zv)) for view, Zv in zip(views, Z, strict=True)]
        F = polar(aligned.sum(axis=0))
        for v, (view, g) in enumerate(zip(views, weights, strict=True)):
            XA = view.times(A[v])
            divisors = g**2 * view.observed + lam + mu
            Z[v] = onto_simplex((g**2 * XA + lam * F @ P[v]) / divisors[:, None])
            P[v] = polar(F.T @ Z[v])
            errors[v] = view.error(Z[v], A[v], XA)
        weights, aligned = (1 / errors) / (1 / errors).sum(), Z @ P.mT
        penalties = lam * np.square(aligned - F).sum() + mu * np.vdot(Z, Z)
        objectives.append(float(weights**2 @ errors + penalties))
        if settled(objectives, _TOLERANCE, _FEWEST_ITERATIONS):
            break
    return Solution(F, Z, A, P, weights, objectives)
