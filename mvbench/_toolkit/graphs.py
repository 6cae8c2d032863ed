"""Nearest neighbours, sparse graphs of them, and the spectral embedding of an affinity."""

import sys
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator
from sklearn.neighbors import NearestNeighbors

from mvbench._toolkit.algebra import operator
from mvbench._toolkit.common import shared_by_trials
from mvbench.toolkit import Seed, fit_kmeans, top_eigenpairs, unit_rows

_SCORES_AT_ONCE = 2**24  # bounds the memory of the routes that multiply matrices
_BACKGROUND = 0.02  # as a share of the mean degree


def has_faiss() -> bool:
    # On macOS, faiss and torch each bring an OpenMP runtime, and loading both crashes.
    return sys.platform != "darwin" and _faiss_loads()


@cache
def _faiss_loads() -> bool:
    try:
        import_module("faiss")
    except Exception:  # a build for another NumPy or processor raises errors of several kinds
        return False
    return True


def nearest(queries: np.ndarray, candidates: np.ndarray, k: int) -> np.ndarray:
    """For each query, the rows of the k candidates with the largest inner product, best first.

    The result is (queries, min(k, candidates)). Rows must be finite; they are compared in float32.
    Give rows of unit length to search by cosine.
    """
    k = min(int(k), len(candidates))  # faiss takes no NumPy integer
    if k == 0 or len(queries) == 0:
        return np.empty((len(queries), k), dtype=np.int64)
    search = _by_faiss if has_faiss() else _by_product
    return search(
        np.ascontiguousarray(queries, dtype=np.float32),
        np.ascontiguousarray(candidates, dtype=np.float32),
        k,
    )


def _by_faiss(queries: np.ndarray, candidates: np.ndarray, k: int) -> np.ndarray:
    import faiss

    return faiss.knn(queries, candidates, k, metric=faiss.METRIC_INNER_PRODUCT)[1]


def _by_product(queries: np.ndarray, candidates: np.ndarray, k: int) -> np.ndarray:
    found = np.empty((len(queries), k), dtype=np.int64)
    size = block_size(len(candidates))
    for start in range(0, len(queries), size):
        scores = queries[start : start + size] @ candidates.T
        best = np.argpartition(scores, -k, axis=1)[:, -k:]
        order = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1)
        found[start : start + size] = np.take_along_axis(best, order, axis=1)
    return found


def block_size(n_candidates: int) -> int:
    """The number of queries whose scores may be held at once."""
    return max(_SCORES_AT_ONCE // max(n_candidates, 1), 1)


def capped_neighbours(k: int, n_samples: int, n_clusters: int) -> int:
    """Small data gets fewer links: at most the other members of a cluster of mean size."""
    return min(k, max(n_samples // n_clusters - 1, 1))


@shared_by_trials
def neighbour_graph(X: np.ndarray, k: int) -> sparse.csr_array:
    """Weight 1 from each row to its k nearest other rows, or to all if there are fewer.

    Distance is Euclidean; give rows of unit length to search by cosine. The graph is directed:
    see `either_end` and `both_ends`.
    """
    k = min(k, len(X) - 1)
    if k < 1:
        return sparse.csr_array((len(X), len(X)))
    return sparse.csr_array(NearestNeighbors(n_neighbors=k).fit(X).kneighbors_graph())


def ranked_links(found: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """The symmetric graph in which each row gives its nearest other rows these weights, in order.

    `found` lists each row's neighbours, nearest first and padded with -1. A row need not come
    first in its own list, or be in it at all, if it has duplicates.
    """
    n = len(found)
    others = (found != np.arange(n)[:, None]) & (found >= 0)
    ranks = others.cumsum(axis=1) - 1
    kept = others & (ranks < len(weights))
    graph = sparse.csr_array((weights[ranks[kept]], (kept.nonzero()[0], found[kept])), shape=(n, n))
    return graph + graph.T


def either_end(graph: sparse.csr_array) -> sparse.csr_array:
    """The undirected graph of the edges that either end chose."""
    return sparse.csr_array(graph.maximum(graph.T))


def both_ends(graph: sparse.csr_array) -> sparse.csr_array:
    """The undirected graph of the edges that both ends chose."""
    return sparse.csr_array(graph.minimum(graph.T))


def on_all_samples(graph: sparse.csr_array, observed: np.ndarray) -> sparse.csr_array:
    """A graph on the rows where `observed` is true, renumbered; the others get no edge."""
    rows, edges = np.flatnonzero(observed), graph.tocoo()
    shape = (len(observed), len(observed))
    return sparse.csr_array((edges.data, (rows[edges.row], rows[edges.col])), shape=shape)


def with_background(graph: sparse.csr_array) -> LinearOperator:
    """The graph plus a faint, equal weight between all pairs.

    That connects it, so that a few stray samples do not take an eigenvector, and with it a cluster.
    """
    n = graph.shape[0]
    weight = _BACKGROUND * graph.sum() / n**2
    return operator(n, lambda x: graph @ x + weight * x.sum(axis=0))


def spectral_embedding(affinity: Any, k: int) -> np.ndarray:
    """The top k eigenvectors of D^-1/2 W D^-1/2, which relax the normalised cut.

    W is an array, a sparse array or an `operator`. It should be connected, however weakly, as
    each component repeats the eigenvalue 1.
    """
    n = affinity.shape[0]
    degrees = affinity @ np.ones((n, 1))
    scale = 1 / np.sqrt(np.where(degrees > 0, degrees, 1))
    return top_eigenpairs(operator(n, lambda x: scale * (affinity @ (scale * x))), k)[1]


def cluster_embedding(
    H: np.ndarray, n_clusters: int, random_state: Seed, n_init: int = 10
) -> np.ndarray:
    """The usual read-out of a spectral embedding: k-means on its rows at unit length."""
    return fit_kmeans(unit_rows(H), n_clusters, random_state, n_init).labels_
