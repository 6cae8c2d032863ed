"""Neighbour graphs of unit rows: building them, walking on them and cutting them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from mvbench._toolkit.common import shared_by_trials
from mvbench._toolkit.graphs import capped_neighbours, on_all_samples, ranked_links, with_background
from mvbench.toolkit import top_eigenpairs, unit_rows
from mvbench_consensus.features import side_by_side

NEIGHBOURS = 10
LEAST_CUT = 0.01  # a cleaner cut is hardly a better one
_ROWS_AT_ONCE = 128  # their products with all rows stay in the processor's cache
_FULLEST_SHARE = 0.1
_FULLEST_PER_CLUSTER = 5
_GUIDES = 5
_DENSE_UP_TO = 300  # rows
_TOLERANCE = 1e-6  # at 1e-3, Lanczos misses some of many classes that no link joins


@dataclass(frozen=True)
class Fused:
    """Two graphs of all views. Samples are linked if close in any view, or in all at once.

    summed: the sum of the views' graphs. It links two classes that one view confuses.
    joined: the graph of the views side by side, in which one view is enough to part two classes.
    fullest: which samples are in `joined`: those with the most views. One that lacks the view
        that parts two classes would be a bridge between them.
    guides: for each of the other samples, its nearest in `joined`, by the views that it has.
    """

    summed: sparse.csr_array
    joined: sparse.csr_array
    fullest: np.ndarray
    guides: np.ndarray

    @classmethod
    def of(
        cls,
        graphs: Sequence[sparse.csr_array],
        points: Sequence[np.ndarray],
        mask: np.ndarray,
        n_clusters: int,
    ) -> "Fused":
        """From each view's graph and present rows."""
        summed, counts = sum(graphs), mask.sum(axis=1)
        enough = max(int(_FULLEST_SHARE * len(mask)), _FULLEST_PER_CLUSTER * n_clusters)
        fullest = counts >= np.sort(counts)[-enough:][0]
        if len(points) == 1:
            return cls(summed, summed, fullest, np.empty((0, _GUIDES), int))
        # With zeros for an absent view, an inner product sums the cosines of the shared views.
        together = side_by_side(points, mask)
        joined = ranked_graph(together[fullest], NEIGHBOURS, n_clusters)
        guides = neighbours(together[fullest], min(_GUIDES, fullest.sum()), together[~fullest])
        return cls(summed, joined, fullest, guides)

    def joined_diffusion(self, n_clusters: int) -> np.ndarray:
        """That of `joined`, with each other sample at the mean of its guides."""
        inner = diffusion(self.joined, n_clusters)
        embedding = np.empty((len(self.fullest), inner.shape[1]))
        embedding[self.fullest], embedding[~self.fullest] = inner, inner[self.guides].mean(axis=1)
        return embedding


def view_graphs(
    points: Sequence[np.ndarray], mask: np.ndarray, k: int, n_clusters: int
) -> list[sparse.csr_array]:
    """Each view's ranked graph, numbered as all samples. `points` holds its present rows."""
    return [
        on_all_samples(ranked_graph(own, k, n_clusters), rows)
        for own, rows in zip(points, mask.T, strict=True)
    ]


def ranked_graph(points: np.ndarray, k: int, n_clusters: int) -> sparse.csr_array:
    """Each row gives its k nearest the weights 1, ..., 1/k, and is given them back."""
    k = capped_neighbours(k, len(points), n_clusters)
    return ranked_links(neighbours(points, k), np.arange(k, 0, -1) / k)


@shared_by_trials
def neighbours(points: np.ndarray, k: int, others: np.ndarray | None = None) -> np.ndarray:
    """Each row's k other rows of largest inner product, best first; or the k rows for `others`.

    They lie in the k groups of rows with the largest maxima, so only those groups are ranked.
    For tens of neighbours in few dimensions, that is quicker than the toolkit's heaps.
    """
    n, points = len(points), points.astype(np.float32)
    size = math.isqrt(n // (2 * k)) or 1
    n_groups = -(-n // size)
    buffer = np.full((_ROWS_AT_ONCE, size * n_groups), -np.inf, np.float32)
    asking = points if others is None else others
    found = np.empty((len(asking), k), np.int64)
    for start in range(0, len(asking), _ROWS_AT_ONCE):
        queries = asking[start : start + _ROWS_AT_ONCE]
        products, rows = buffer[: len(queries)], np.arange(len(queries))[:, None]
        np.matmul(queries, points.T, out=products[:, :n])
        if others is None:
            products[rows, start + rows] = -np.inf
        maxima = products.reshape(-1, size, n_groups).max(axis=1)
        groups = np.argpartition(maxima, -k, axis=1)[:, -k:]
        members = np.hstack([groups + member * n_groups for member in range(size)])
        best = np.argsort(-products[rows, members], axis=1)[:, :k]
        found[start : start + len(queries)] = members[rows, best]
    return found


def diffusion(graph: sparse.csr_array, n_clusters: int) -> np.ndarray:
    """2K eigenvectors of the normalised graph, after a walk that leaves 1/e of the K-th.

    Cutting off at K loses a class whenever the halves of another take its eigenvector.
    """
    n, affinity = graph.shape[0], with_background(graph.astype(np.float32))
    scale = affinity.matmat(np.ones((n, 1), np.float32)) ** -0.5
    k = min(2 * n_clusters, n)
    if n <= max(_DENSE_UP_TO, 5 * k):
        matrix = scale * affinity.matmat(np.diag(scale[:, 0]))
        values, vectors = top_eigenpairs(matrix, k, dense=True)
    else:
        # The toolkit's solver, in single precision, which takes about half the time.
        normalised = LinearOperator(
            (n, n), lambda x: scale * affinity.matmat(scale * x.reshape(n, 1)), dtype=np.float32
        )
        start = np.random.RandomState(0).standard_normal(n)
        values, vectors = eigsh(normalised, k, which="LA", v0=start, tol=_TOLERANCE, rng=0)
    decay = 1 - values.astype(np.float64)
    return unit_rows(vectors * np.exp(-decay / np.sort(decay)[n_clusters - 1]))


def normalised_cut(graph: sparse.csr_array, labels: np.ndarray, n_clusters: int) -> float:
    """The mean share of a cluster's links that leave it. An empty cluster counts as 1."""
    members = (labels[:, None] == np.unique(labels)).astype(np.float64)
    links = members.T @ (graph @ members)
    return float(1 - (links.diagonal() / links.sum(axis=1)).sum() / n_clusters)
