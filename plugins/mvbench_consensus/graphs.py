"""Neighbour graphs of unit rows: building them, walking on them and cutting them."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from mvbench._toolkit.algebra import operator
from mvbench._toolkit.graphs import capped_neighbours, on_all_samples, ranked_links, with_background
from mvbench.toolkit import top_eigenpairs, unit_rows

_ROWS_AT_ONCE = 128  # their products with all rows stay in the processor's cache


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


def neighbours(points: np.ndarray, k: int) -> np.ndarray:
    """Each row's k other rows of largest inner product, best first.

    They lie in the k groups of rows with the largest maxima, so only those groups are ranked.
    For tens of neighbours in few dimensions, that is quicker than the toolkit's heaps.
    """
    n, points = len(points), points.astype(np.float32)
    size = math.isqrt(n // (2 * k)) or 1
    n_groups = -(-n // size)
    buffer = np.full((_ROWS_AT_ONCE, size * n_groups), -np.inf, np.float32)
    found = []
    for start in range(0, n, _ROWS_AT_ONCE):
        queries = points[start : start + _ROWS_AT_ONCE]
        products, rows = buffer[: len(queries)], np.arange(len(queries))[:, None]
        np.matmul(queries, points.T, out=products[:, :n])
        products[rows, start + rows] = -np.inf
        maxima = products.reshape(-1, size, n_groups).max(axis=1)
        groups = np.argpartition(maxima, -k, axis=1)[:, -k:]
        members = np.hstack([groups + member * n_groups for member in range(size)])
        best = np.argsort(-products[rows, members], axis=1)[:, :k]
        found.append(members[rows, best])
    return np.vstack(found)


def diffusion(graph: sparse.csr_array, n_clusters: int) -> np.ndarray:
    """2K eigenvectors of the normalised graph, after a walk that leaves 1/e of the K-th.

    Cutting off at K loses a class whenever the halves of another take its eigenvector.
    """
    n, affinity = graph.shape[0], with_background(graph)
    scale = (affinity @ np.ones((n, 1))) ** -0.5
    normalised = operator(n, lambda x: scale * (affinity @ (scale * x)))
    values, vectors = top_eigenpairs(normalised, min(2 * n_clusters, n))
    decay = 1 - values
    return unit_rows(vectors * np.exp(-decay / decay[n_clusters - 1]))


def normalised_cut(graph: sparse.csr_array, labels: np.ndarray, n_clusters: int) -> float:
    """The mean share of a cluster's links that leave it. An empty cluster counts as 1."""
    members = (labels[:, None] == np.unique(labels)).astype(np.float64)
    links = members.T @ (graph @ members)
    return float(1 - (links.diagonal() / links.sum(axis=1)).sum() / n_clusters)
