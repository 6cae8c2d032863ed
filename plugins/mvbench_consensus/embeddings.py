"""Four ways to fuse the views. Each gives every sample a row of unit length."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from mvbench._toolkit.components import directions
from mvbench._toolkit.eigen import operator, top_eigenpairs
from mvbench._toolkit.graphs import on_all_samples, with_background
from mvbench._toolkit.kmeans import unit_rows
from mvbench._toolkit.neighbours import nearest
from mvbench_consensus.evidence import LINEAR_RIDGE
from mvbench_consensus.features import Basis

_NEIGHBOURS = 10
_CANONICAL_NEIGHBOURS = 30


def graph_embedding(points: Sequence[np.ndarray], mask: np.ndarray, n_clusters: int) -> np.ndarray:
    """Diffusion on the sum of the views' own graphs. `points` holds each view's present rows."""
    return diffusion(summed_graph(points, mask, _NEIGHBOURS, n_clusters), n_clusters)


def canonical_embeddings(
    bases: Sequence[Basis], mask: np.ndarray, n_clusters: int
) -> dict[str, np.ndarray]:
    """Three embeddings of what the views have in common, by name."""
    scores = canonical_scores(bases, mask, n_clusters)
    mean = np.zeros((len(mask), scores[0].shape[1]))
    for own, rows in zip(scores, mask.T, strict=True):
        mean[rows] += own
    mean /= mask.sum(axis=1, keepdims=True)
    k = _CANONICAL_NEIGHBOURS
    separate = summed_graph([_on_sphere(own) for own in scores], mask, k, n_clusters)
    return {
        "canonical graphs": diffusion(separate, n_clusters),
        "graph of means": diffusion(ranked_graph(_on_sphere(mean), k, n_clusters), n_clusters),
        "means": unit_rows(mean),
    }


def canonical_scores(bases: Sequence[Basis], mask: np.ndarray, n_clusters: int) -> list[np.ndarray]:
    """Each view's scores on the 2K directions in which the views covary most: multi-set CCA.

    Each pair of views is compared on the samples that have both, so none needs to be complete.
    """
    widths = [len(basis.strengths) for basis in bases]
    view_of = np.repeat(np.arange(len(bases)), widths)
    whitened = np.zeros((len(mask), len(view_of)), np.float32)
    for view, (basis, rows) in enumerate(zip(bases, mask.T, strict=True)):
        scale = np.sqrt(len(basis.values) * basis.shrinkage(LINEAR_RIDGE, n_clusters))
        whitened[np.ix_(rows, view_of == view)] = basis.values * scale
    # A pair with fewer shared samples than columns is mostly noise, and is shrunk.
    shared = np.maximum(mask.T.astype(np.float64) @ mask, np.maximum.outer(widths, widths))
    covariance = whitened.T @ whitened / shared[np.ix_(view_of, view_of)]
    covariance[view_of[:, None] == view_of] = 0
    values, vectors = top_eigenpairs(covariance, min(2 * n_clusters, len(view_of)), dense=True)
    axes = vectors * np.sqrt(values.clip(min=0))
    return [
        whitened[np.ix_(rows, view_of == view)] @ axes[view_of == view]
        for view, rows in enumerate(mask.T)
    ]


def summed_graph(
    points: Sequence[np.ndarray], mask: np.ndarray, k: int, n_clusters: int
) -> sparse.csr_array:
    total = sparse.csr_array((len(mask), len(mask)))
    for own, rows in zip(points, mask.T, strict=True):
        total += on_all_samples(ranked_graph(own, k, n_clusters), rows)
    return total


def ranked_graph(points: np.ndarray, k: int, n_clusters: int) -> sparse.csr_array:
    """Each unit row gives its k nearest the weights 1, ..., 1/k, and is given them back.

    Small data gets fewer links: at most the other members of a cluster of mean size.
    """
    n = len(points)
    k = min(k, max(n // n_clusters - 1, 1))
    # A row is its own nearest, unless a duplicate is, which serves as well.
    ends = nearest(points, points, k + 1)[:, 1:]
    weights = np.tile(np.arange(k, 0, -1) / k, n)
    graph = sparse.csr_array((weights, (np.arange(n).repeat(k), ends.ravel())), shape=(n, n))
    return graph + graph.T


def diffusion(graph: sparse.csr_array, n_clusters: int) -> np.ndarray:
    """2K eigenvectors of the normalised graph, after a walk that leaves 1/e of the K-th.

    Cutting off at K loses a class whenever the halves of another take its eigenvector.
    """
    n, affinity = graph.shape[0], with_background(graph)
    scale = (affinity @ np.ones((n, 1))) ** -0.5
    normalised = operator(n, lambda x: scale * (affinity @ (scale * x)))
    values, vectors = top_eigenpairs(normalised, min(2 * n_clusters, n))
    decay = 1 - values
    return unit_rows(vectors * np.exp(-decay / decay[:n_clusters][-1]))


def _on_sphere(scores: np.ndarray) -> np.ndarray:
    return directions(scores, math.sqrt(np.square(scores).mean()))
