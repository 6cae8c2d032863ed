"""Sparse neighbour graphs, and the spectral embedding of an affinity."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator
from sklearn.neighbors import NearestNeighbors

from mvbench._toolkit.caching import shared_by_trials
from mvbench._toolkit.eigen import operator, top_eigenpairs

_BACKGROUND = 0.02  # as a share of the mean degree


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
