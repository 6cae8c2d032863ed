"""Six ways to fuse the views, and the partition that each gives."""

import math
from collections.abc import Sequence

import numpy as np

from mvbench.toolkit import directions, pairwise_covariance, top_eigenpairs, unit_rows
from mvbench_consensus.evidence import LINEAR_RIDGE
from mvbench_consensus.features import Basis, side_by_side
from mvbench_consensus.graphs import Fused, diffusion, ranked_graph, view_graphs
from mvbench_consensus.partition import partition

_CANONICAL_NEIGHBOURS = 30


def candidates(
    fused: Fused,
    bases: Sequence[Basis],
    mask: np.ndarray,
    n_clusters: int,
    rng: np.random.RandomState,
) -> dict[str, np.ndarray]:
    """Labels by name, from the views' graphs and from their linear bases."""
    rows = rng.permutation(len(mask))
    found = {"graphs": partition(diffusion(fused.summed, n_clusters), n_clusters, rows)}
    if len(bases) > 1:
        for name, embedding in _joined_embeddings(fused, bases, mask, n_clusters).items():
            found[name] = partition(embedding, n_clusters, rows[fused.fullest[rows]])
    # The canonical directions are learnt from these samples, and place them best.
    shared = rows[mask[rows].sum(axis=1) > 1]
    if len(shared) >= n_clusters:
        for name, embedding in _canonical_embeddings(bases, mask, n_clusters).items():
            found[name] = partition(embedding, n_clusters, shared)
    return found


def _joined_embeddings(
    fused: Fused, bases: Sequence[Basis], mask: np.ndarray, n_clusters: int
) -> dict[str, np.ndarray]:
    """Of the views side by side. These keep what one view alone knows, which CCA drops."""
    centred = side_by_side([basis.values * np.sqrt(basis.strengths) for basis in bases], mask)
    fullest = centred[fused.fullest].astype(np.float64)
    _, axes = top_eigenpairs(fullest.T @ fullest, min(n_clusters, centred.shape[1]), dense=True)
    return {
        "joined graph": fused.joined_diffusion(n_clusters),
        "joined components": unit_rows(centred @ axes),
    }


def _canonical_embeddings(
    bases: Sequence[Basis], mask: np.ndarray, n_clusters: int
) -> dict[str, np.ndarray]:
    scores = canonical_scores(bases, mask, n_clusters)
    mean = np.zeros((len(mask), scores[0].shape[1]))
    for own, rows in zip(scores, mask.T, strict=True):
        mean[rows] += own
    mean /= mask.sum(axis=1, keepdims=True)
    k = _CANONICAL_NEIGHBOURS
    separate = view_graphs([_on_sphere(own) for own in scores], mask, k, n_clusters)
    return {
        "canonical graphs": diffusion(sum(separate), n_clusters),
        "graph of means": diffusion(ranked_graph(_on_sphere(mean), k, n_clusters), n_clusters),
        "means": unit_rows(mean),
    }


def canonical_scores(bases: Sequence[Basis], mask: np.ndarray, n_clusters: int) -> list[np.ndarray]:
    """Each view's scores on the 2K directions in which the views covary most: multi-set CCA.

    Each pair of views is compared on the samples that have both, so none needs to be complete.
    """
    widths = [len(basis.strengths) for basis in bases]
    view_of = np.repeat(np.arange(len(bases)), widths)
    scales = [np.sqrt(len(b.values) * b.shrinkage(LINEAR_RIDGE, n_clusters)) for b in bases]
    whitened = side_by_side([b.values * s for b, s in zip(bases, scales, strict=True)], mask)
    covariance = pairwise_covariance(whitened, mask, widths)
    covariance[view_of[:, None] == view_of] = 0
    values, vectors = top_eigenpairs(covariance, min(2 * n_clusters, len(view_of)), dense=True)
    axes = vectors * np.sqrt(values.clip(min=0))
    return [
        whitened[np.ix_(rows, view_of == view)] @ axes[view_of == view]
        for view, rows in enumerate(mask.T)
    ]


def _on_sphere(scores: np.ndarray) -> np.ndarray:
    return directions(scores, math.sqrt(np.square(scores).mean()))
