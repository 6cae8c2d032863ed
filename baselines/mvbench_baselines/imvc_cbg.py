"""IMVC-CBG: S. Wang et al., "Highly-efficient Incomplete Large-scale Multi-view Clustering with
Consensus Bipartite Graph", CVPR 2022.

The authors' solver is a closed file. The updates are those of its readable successor, PSIMVC-PG,
with the ridge term that their stored solutions imply.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mvbench import Method
from mvbench._toolkit.algebra import fix_signs, polar
from mvbench._toolkit.common import SEARCHED_SCALINGS
from mvbench.toolkit import (
    Seed,
    check_choice,
    check_integers,
    check_positive,
    check_scaling,
    draw_seeds,
    fit_kmeans,
)
from mvbench_baselines.shared.anchors import (
    UnitView,
    check_anchors,
    informative,
    onto_simplex,
    unit_views,
)
from mvbench_baselines.shared.kernels import settled

_GRID_ANCHORS, _GRID_LAMS = (1, 2, 3, 5), (0.001, 0.1, 1.0, 10.0)
_LEAST_SHARE = 1e-7  # of Z's first singular value; less is rounding


class IMVCCBG(Method):
    """One graph from samples to anchors, shared by all views; k-means on its singular vectors.

    anchors_per_cluster: the anchors number so many times the clusters.
    lam: the weight of the penalty that spreads a sample over the anchors.
    start: "kmeans" on the concatenated views, or "released", which depends on the first rows.
    max_iter, tol: stop after so many iterations, or one that changes the objective by a smaller
        share. The authors' 0.001 stops standardised data long before Z has settled.
    n_init: k-means restarts in the read-out.
    grid: also fit the authors' 16 settings of the first two, for `alternatives_`.
    scaling: of each view; see `mvbench.Method`. Rows then go to unit
        length, which is all that the authors do.
    """

    revision = 1
    search_space = {
        "anchors_per_cluster": _GRID_ANCHORS,
        "lam": _GRID_LAMS,
        "scaling": SEARCHED_SCALINGS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        anchors_per_cluster: int = 1,
        lam: float = 0.1,
        start: str = "kmeans",
        max_iter: int = 51,
        tol: float = 1e-5,
        n_init: int = 20,
        grid: bool = False,
        scaling: str = "standard",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.anchors_per_cluster = anchors_per_cluster
        self.lam = lam
        self.start = start
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.grid = grid
        self.scaling = scaling

    def check_params(self) -> None:
        check_integers(self, anchors_per_cluster=1, max_iter=1, n_init=1)
        check_positive(self, "lam", "tol")
        check_choice(self, "start", ("kmeans", "released"))
        check_choice(self, "grid", (True, False))
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        scaled, k = self.prepare(Xs), self.n_clusters
        grid = [each * k for each in _GRID_ANCHORS if self.grid and each * k <= len(scaled[0])]
        check_anchors(scaled, max([self.anchors_per_cluster * k, *grid]))
        views = unit_views(scaled)
        self._kept = informative(views)
        views = [views[v] for v in self._kept]
        start_seed, kmeans_seed = draw_seeds(self.random_state, 2)

        start = self._start(views, self.anchors_per_cluster * k, start_seed)
        self.solution_ = solve(views, *start, self.lam, self.max_iter, self.tol)
        self._to_embedding = singular_map(self.solution_.Z, k)
        embedding = self.solution_.Z @ self._to_embedding
        self.kmeans_ = fit_kmeans(embedding, k, kmeans_seed, self.n_init)
        self.labels_ = self.kmeans_.predict(embedding)
        self.curves_ = {"objective": self.solution_.objectives}

        self.alternatives_ = {}
        for m in grid:
            start = self._start(views, m, start_seed)
            for lam in _GRID_LAMS:
                Z = solve(views, *start, lam, self.max_iter, self.tol).Z
                kmeans = fit_kmeans(Z @ singular_map(Z, k), k, kmeans_seed, self.n_init)
                self.alternatives_[f"{m} anchors, lam={lam:g}"] = kmeans.labels_
        return self

    def transform(self, Xs: Sequence[Any]) -> np.ndarray:
        """(samples, n_clusters): each sample's mix of anchors, in the singular directions."""
        everything, fitted = unit_views(self.prepare(Xs, reset=False)), self.solution_
        views = [everything[v] for v in self._kept]
        products = [view.times(basis) for view, basis in zip(views, fitted.bases, strict=True)]
        return best_graph(views, products, fitted.weights, self.lam) @ self._to_embedding

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        embedding = self.transform(Xs)
        return self.kmeans_.predict(embedding)

    def _start(self, views: list[UnitView], m: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Z, (samples, m), and the anchors A, (clusters, m)."""
        n = len(views[0].observed)
        if self.start == "released":
            return np.eye(n, m), np.zeros((self.n_clusters, m))
        ends = np.cumsum([view.X.shape[1] for view in views])
        joined = np.zeros((n, ends[-1]), np.float32)
        for view, end in zip(views, ends, strict=True):
            joined[view.observed, end - view.X.shape[1] : end] = view.X
        return np.eye(m)[fit_kmeans(joined, m, seed).labels_], np.eye(self.n_clusters, m)


class Solution(NamedTuple):
    Z: np.ndarray
    bases: list[np.ndarray]  # W_v A, (features, anchors)
    weights: np.ndarray  # those from which Z came
    objectives: list[float]


def solve(
    views: list[UnitView], Z: np.ndarray, A: np.ndarray, lam: float, max_iter: int, tol: float
) -> Solution:
    """Alternate on sum_v a_v^2 |X_v - Z A' W_v'|^2 + lam |Z|^2, over the observed rows."""
    weights, objectives = np.full(len(views), 1 / len(views)), list[float]()
    for _ in range(max_iter):
        sums = [view.transposed_times(Z) for view in views]
        W = [polar(S @ A.T) for S in sums]
        A = polar(np.tensordot(weights**2, [Wv.T @ S for Wv, S in zip(W, sums, strict=True)], 1))
        bases, used = [Wv @ A for Wv in W], weights
        products = [view.times(basis) for view, basis in zip(views, bases, strict=True)]
        Z = best_graph(views, products, used, lam)
        parts = zip(views, bases, products, strict=True)
        errors = np.array([view.error(Z, basis, product) for view, basis, product in parts])
        # As released. The weights that minimise the objective go as 1 / error.
        weights = errors**-0.5 / (errors**-0.5).sum()
        objectives.append(float(weights**2 @ errors + lam * np.vdot(Z, Z)))
        if settled(objectives, tol, earliest=2):
            break
    return Solution(Z, bases, used, objectives)


def best_graph(
    views: list[UnitView], products: list[np.ndarray], weights: np.ndarray, lam: float
) -> np.ndarray:
    """Z for fixed bases, of which `products` holds each view's X_v W_v A."""
    observed = np.column_stack([view.observed for view in views])
    return onto_simplex(
        np.tensordot(weights**2, products, 1) / (observed @ weights**2 + lam)[:, None]
    )


def singular_map(Z: np.ndarray, k: int) -> np.ndarray:
    """The matrix that takes Z to its k leading left singular vectors; zero beyond its rank."""
    _, values, right = np.linalg.svd(Z, full_matrices=False)
    scales = 1 / np.where(values > _LEAST_SHARE * values[0], values, np.inf)
    return fix_signs(right[:k].T) * scales[:k]
