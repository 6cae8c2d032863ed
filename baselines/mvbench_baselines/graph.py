"""Fused neighbour graphs, then spectral clustering. No n x n array is formed."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from mvbench import Method, Unsuitable
from mvbench._toolkit.common import ALL_CONSTANT, SEARCHED_SCALINGS
from mvbench._toolkit.graphs import (
    capped_neighbours,
    cluster_embedding,
    has_faiss,
    nearest,
    on_all_samples,
    ranked_links,
    spectral_embedding,
    with_background,
)
from mvbench.toolkit import (
    Components,
    Seed,
    check_integers,
    check_scaling,
    directions,
    linked,
    presence,
    private_rng,
)

_EXACT_UP_TO = 10_000  # rows; exact search is quadratic
_CELL_SIZE = 250
_CELLS_SEARCHED = 12


class FusedGraph(Method):
    """Link each sample to its neighbours in every view that it has, and cut the summed graph.

    n_neighbours: links per sample and view, weighted by rank. Small data gets fewer: at most
        the other members of a cluster of mean size.
    n_components: principal components per view, in which neighbours are found by cosine.
    scaling: of each view; see `mvbench.Method`.
    n_init: k-means restarts.
    """

    revision = 2
    search_space = {
        "n_neighbours": (5, 10, 20, 50),
        "n_components": (10, 20, 50, 100),
        "scaling": SEARCHED_SCALINGS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        n_neighbours: int = 10,
        n_components: int = 50,
        scaling: str = "auto",
        n_init: int = 10,
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_neighbours = n_neighbours
        self.n_components = n_components
        self.scaling = scaling
        self.n_init = n_init

    def check_params(self) -> None:
        check_integers(self, n_neighbours=1, n_components=1, n_init=1)
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = self.prepare(Xs)
        mask, rng = presence(views), private_rng(self.random_state)
        n = len(mask)
        graph = sparse.csr_array((n, n))
        for X, rows in zip(views, mask.T, strict=True):
            graph += on_all_samples(self._view_graph(X[rows], rng), rows)
        if not graph.nnz:
            raise Unsuitable(ALL_CONSTANT)
        if not linked(mask):
            warnings.warn(
                "Some views share no sample with the rest, so clusters cannot be matched across "
                "them. Check that the sample ids agree between the views.",
                stacklevel=2,
            )
        self.affinity_ = graph
        self.embedding_ = spectral_embedding(with_background(graph), self.n_clusters)
        self.labels_ = cluster_embedding(self.embedding_, self.n_clusters, rng, self.n_init)
        return self

    def _view_graph(self, X: np.ndarray, rng: np.random.RandomState) -> sparse.csr_array:
        components = Components.fit(X, self.n_components, rng)
        if not components.variances.size:
            return sparse.csr_array((len(X), len(X)))
        points = directions(components(X), math.sqrt(components.variances.mean()))
        k = capped_neighbours(self.n_neighbours, len(X), self.n_clusters)
        return ranked_graph(search(points, k + 1))


def ranked_graph(found: np.ndarray) -> sparse.csr_array:
    """Each row gives its k neighbours the weights 1, ..., 1/k. `found` is (n, k + 1)."""
    k = found.shape[1] - 1
    return ranked_links(found, 1 - np.arange(k) / k)


def search(points: np.ndarray, k: int) -> np.ndarray:
    """Each unit row's k nearest rows; for many rows, among those in the nearest k-means cells."""
    if len(points) <= _EXACT_UP_TO or not has_faiss():
        return nearest(points, points, k)
    import faiss

    points = np.ascontiguousarray(points, dtype=np.float32)
    n, width = points.shape
    centres = faiss.IndexFlatIP(width)
    index = faiss.IndexIVFFlat(centres, width, n // _CELL_SIZE, faiss.METRIC_INNER_PRODUCT)
    index.train(points)
    index.add(points)
    index.nprobe = _CELLS_SEARCHED
    return index.search(points, int(k))[1]
