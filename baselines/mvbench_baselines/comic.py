"""COMIC: X. Peng, Z. Huang, J. Lv, H. Zhu and J. T. Zhou, "COMIC: Multi-view Clustering Without
Parameter Selection", ICML 2019. Follows the authors' code, with sparse graphs for its dense ones.
"""

from collections.abc import Sequence
from math import ceil
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.sparse.linalg import splu
from sklearn.metrics.pairwise import euclidean_distances

from mvbench import Method, Needs
from mvbench._toolkit.eigen import top_eigenpairs
from mvbench._toolkit.graphs import both_ends, either_end, neighbour_graph
from mvbench._toolkit.kmeans import unit_rows
from mvbench._toolkit.memory import check_memory
from mvbench._toolkit.params import check_between, check_choice, check_integers, check_positive
from mvbench._toolkit.seeds import Seed

_TOLERANCE = 1e-8
_BLOCK = 512  # rows or edges handled at once


class COMIC(Method):
    """Draws neighbours together in every view, then joins the samples that end up close.

    It finds the number of clusters itself, as `n_clusters_`, and that can be far from the number
    of classes. `n_clusters` does not shape the result, and nothing is random.

    n_neighbours: of each sample, by cosine; the graph keeps mutual pairs and a spanning forest.
    edge_share: eps, a view's unit of closeness, is the mean of this share of its shortest edges.
    rule: "code" joins a pair that is within eps^2 in more than half of the views, as the authors'
        code does; "paper" joins one that is within eps in at least half; "auto" takes the first,
        unless that leaves most samples on their own.
    min_iter, max_iter: the sweeps before it may stop, and the most.
    """

    revision = 1
    needs = Needs(complete=True, max_samples=10_000)

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        n_neighbours: int = 10,
        edge_share: float = 0.9,
        rule: str = "auto",
        min_iter: int = 100,
        max_iter: int = 999,
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_neighbours = n_neighbours
        self.edge_share = edge_share
        self.rule = rule
        self.min_iter = min_iter
        self.max_iter = max_iter

    def check_params(self) -> None:
        check_integers(self, n_neighbours=1, min_iter=2, max_iter=1)
        check_positive(self, "edge_share")
        check_between(self, "edge_share", 0, 1)
        check_choice(self, "rule", ("auto", "code", "paper"))

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        Xs = self.prepare(Xs)
        # At worst, a sparse factorisation fills in completely.
        check_memory(
            12 * len(Xs[0]) ** 2 + 48 * sum(X.size for X in Xs), "Use fewer samples or features."
        )
        views = [View(X, self.n_neighbours, self.edge_share) for X in Xs]
        model = Connections(views)
        curve: list[float] = []
        for _ in range(self.max_iter):
            curve.append(model.objective())
            model.sweep()
            if len(curve) >= self.min_iter and abs(curve[-1] - curve[-2]) < _TOLERANCE:
                break
        self.curves_ = {"objective": curve}
        self.labels_ = read_out(views, self.rule)
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self


class View:
    """One view's fixed graph, with its moving points Z. Each edge (i, j) is held once, i < j."""

    def __init__(self, X: np.ndarray, n_neighbours: int, edge_share: float) -> None:
        n, d = X.shape
        self.Z = self.X = unit_rows(X.astype(np.float64))
        self.i, self.j = mutual_edges(self.X, n_neighbours)
        degrees = np.bincount(np.r_[self.i, self.j], minlength=n)
        self.w = degrees.mean() / np.sqrt(degrees[self.i] * degrees[self.j])
        self.gaps = squared_gaps(self.Z, self.i, self.j)

        lengths = np.sqrt(self.gaps + 1e-5 * d)
        lengths[lengths < 0.01 * np.sqrt(d)] = lengths.max()
        self.mu = lengths.max() ** 2
        self.eps = np.sort(lengths)[: ceil(edge_share * len(lengths))].mean()
        self.norm = np.linalg.norm(self.X, 2)
        self._set_lam(self._laplacian(self.w))

    def move(self, S: np.ndarray) -> None:
        """Solve (I + lam Lap(w S^2)) Z = X for S on the view's own edges, then renew lam."""
        L = self._laplacian(self.w * S**2)
        system = sparse.eye_array(len(self.X), format="csc") + self.lam * L
        # The system is positive definite: no pivoting, and an ordering that keeps it sparse.
        factor = splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        self.Z = np.ascontiguousarray(factor.solve(self.X))
        self.gaps = squared_gaps(self.Z, self.i, self.j)
        self._set_lam(L)

    def _set_lam(self, L: sparse.csc_array) -> None:
        self.lam = self.norm / top_eigenpairs(L, 1)[0][0]

    def _laplacian(self, weights: np.ndarray) -> sparse.csc_array:
        upper = sparse.csc_array((weights, (self.i, self.j)), shape=(len(self.X),) * 2)
        graph = upper + upper.T
        return sparse.csc_array(sparse.diags_array(graph.sum(axis=0)) - graph)


class Connections:
    """Every view's n x n matrix S, held as one row of `S`.

    A column stands for a pair that is an edge in some view. All other pairs share one value at
    every sweep, and the last column holds it.
    """

    def __init__(self, views: list[View]) -> None:
        self.views, self.n = views, len(views[0].X)
        keys = [view.i.astype(np.int64) * self.n + view.j for view in views]
        pairs = np.unique(np.concatenate(keys))
        self.own = [np.searchsorted(pairs, key) for key in keys]
        self.counts = np.r_[np.full(len(pairs), 2), self.n**2 - 2 * len(pairs)]  # entries of n x n
        self.S = np.zeros((len(views), len(pairs) + 1))
        for S, own in zip(self.S, self.own, strict=True):
            S[own] = 1

    def sweep(self) -> None:
        total = self.S.sum(axis=0)
        for view, S, own in zip(self.views, self.S, self.own, strict=True):
            denominator = np.full(len(S), view.mu + len(self.views) - 1)
            denominator[own] += view.lam * view.w * view.gaps
            S[:] = (view.mu + (total - S)) / denominator
            view.move(S[own])

    def objective(self) -> float:
        """The rescaled value that the authors' code watches. It need not fall."""
        n, V = self.n, len(self.views)
        total = 0.0
        for view, S, own in zip(self.views, self.S, self.own, strict=True):
            pulls = 2 * (view.w * S[own] ** 2) @ view.gaps + view.mu * (self.counts @ (S - 1) ** 2)
            total += np.sum((view.X - view.Z) ** 2) / (2 * n) + view.lam * pulls / (2 * n**2)
        # Over ordered pairs of views, the squared differences sum to 2 V^2 times the variance.
        disagreement = 2 * V**2 * (self.counts @ self.S.var(axis=0))
        return float(total / V + disagreement / (4 * n**2))


def mutual_edges(X: np.ndarray, n_neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    """Mutual neighbours among rows of unit length, and a minimum spanning forest of all."""
    graph = neighbour_graph(X, n_neighbours)
    candidates = sparse.triu(either_end(graph), format="coo")
    # Adding one changes no forest, and keeps an edge of length zero from vanishing.
    candidates.data = 1 + squared_gaps(X, candidates.row, candidates.col)
    forest = sparse.csr_array(minimum_spanning_tree(candidates))
    edges = sparse.triu(both_ends(graph) + forest + forest.T, format="coo")
    return edges.row, edges.col


def squared_gaps(Z: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """|z_i - z_j|^2 for each pair."""
    gaps = np.empty(len(i))
    for start in range(0, len(i), _BLOCK):
        block = slice(start, start + _BLOCK)
        differences = Z[i[block]] - Z[j[block]]
        gaps[block] = np.einsum("ij,ij->i", differences, differences)
    return gaps


def read_out(views: Sequence[View], rule: str) -> np.ndarray:
    """The connected components of the pairs, edges or not, that enough views find close."""
    n, V = len(views[0].Z), len(views)
    if rule == "auto":
        # In tight data eps is far below 1, and its square joins next to nothing.
        strict = read_out(views, "code")
        return read_out(views, "paper") if (np.bincount(strict) == 1).sum() > n / 2 else strict
    power, quorum = (2, V // 2 + 1) if rule == "code" else (1, ceil(V / 2))
    labels = np.arange(n)
    for start in range(0, n, _BLOCK):
        votes = np.zeros((min(_BLOCK, n - start), n), dtype=np.int32)
        for view in views:
            votes += euclidean_distances(view.Z[start : start + _BLOCK], view.Z) <= view.eps**power
        i, j = np.nonzero(votes >= quorum)
        joins = sparse.coo_array((np.ones(len(i)), (labels[start + i], labels[j])), shape=(n, n))
        labels = connected_components(joins, directed=False)[1][labels]
    return np.unique(labels, return_inverse=True)[1]
