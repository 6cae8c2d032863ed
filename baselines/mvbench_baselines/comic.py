"""COMIC: X. Peng, Z. Huang, J. Lv, H. Zhu and J. T. Zhou, "COMIC: Multi-view Clustering Without
Parameter Selection", ICML 2019. Follows the authors' code, with sparse graphs for its dense ones.
"""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.sparse.linalg import splu
from sklearn.metrics.pairwise import euclidean_distances

from mvbench import Method, Needs
from mvbench._toolkit.common import SEARCHED_SCALINGS, check_memory
from mvbench._toolkit.graphs import both_ends, either_end, neighbour_graph
from mvbench.toolkit import (
    Seed,
    check_between,
    check_choice,
    check_integers,
    check_positive,
    check_scaling,
    top_eigenpairs,
    unit_rows,
)
from mvbench_baselines.shared.scaling import centre_dense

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
    max_joined: a view that would join more than this share of all pairs, as a view of noise does,
        has no vote, unless that is so of every view. With 1 all vote, as in the authors' code.
    centre: subtract a dense view's mean before its rows are brought to unit length. The authors
        do not, and then rows of positive features all point much the same way.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(complete=True, max_samples=10_000)
    search_space = {
        "n_neighbours": (5, 10, 20),
        "edge_share": (0.7, 0.8, 0.9),
        "scaling": SEARCHED_SCALINGS,
    }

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
        max_joined: float = 0.9,
        centre: bool = True,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_neighbours = n_neighbours
        self.edge_share = edge_share
        self.rule = rule
        self.min_iter = min_iter
        self.max_iter = max_iter
        self.max_joined = max_joined
        self.centre = centre
        self.scaling = scaling

    def check_params(self) -> None:
        check_integers(self, n_neighbours=1, min_iter=2, max_iter=1)
        check_positive(self, "edge_share")
        check_between(self, "edge_share", 0, 1)
        check_between(self, "max_joined", 0, 1)
        check_choice(self, "centre", (False, True))
        check_choice(self, "rule", ("auto", "code", "paper"))
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        Xs = self.prepare(Xs)
        # At worst, a sparse factorisation fills in completely.
        check_memory(
            12 * len(Xs[0]) ** 2 + 48 * sum(X.size for X in Xs), "Use fewer samples or features."
        )
        if self.centre:
            Xs = centre_dense(Xs)
        views = [View(X, self.n_neighbours, self.edge_share) for X in Xs]
        model = Connections(views)
        curve: list[float] = []
        for _ in range(self.max_iter):
            curve.append(model.objective())
            model.sweep()
            if len(curve) >= self.min_iter and abs(curve[-1] - curve[-2]) < _TOLERANCE:
                break
        self.curves_ = {"objective": curve}
        self.labels_ = read_out(views, self.rule, self.max_joined)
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


def read_out(views: Sequence[View], rule: str, max_joined: float = 1.0) -> np.ndarray:
    """The connected components of the pairs, edges or not, that enough views find close."""
    n = len(views[0].Z)
    if rule == "auto":
        # In tight data eps is far below 1, and its square joins next to nothing.
        strict = read_out(views, "code", max_joined)
        alone = (np.bincount(strict) == 1).sum()
        return read_out(views, "paper", max_joined) if alone > n / 2 else strict
    power = 2 if rule == "code" else 1
    voters = [
        view
        for view in views
        if sum(block.sum() for block in close_pairs(view, power)) <= max_joined * n**2
    ] or views
    quorum = len(voters) // 2 + 1 if rule == "code" else ceil(len(voters) / 2)
    labels = np.arange(n)
    for number, votes in enumerate(zip(*(close_pairs(v, power) for v in voters), strict=True)):
        i, j = np.nonzero(np.sum(votes, axis=0, dtype=np.int32) >= quorum)
        ends = labels[number * _BLOCK + i], labels[j]
        joins = sparse.coo_array((np.ones(len(i)), ends), shape=(n, n))
        labels = connected_components(joins, directed=False)[1][labels]
    return np.unique(labels, return_inverse=True)[1]


def close_pairs(view: View, power: int) -> Iterator[np.ndarray]:
    """Which pairs lie within eps^power, as n x n booleans, a block of rows at a time."""
    for start in range(0, len(view.Z), _BLOCK):
        yield euclidean_distances(view.Z[start : start + _BLOCK], view.Z) <= view.eps**power
