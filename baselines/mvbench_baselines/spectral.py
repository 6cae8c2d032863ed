"""Spectral clustering of the concatenated views."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mvbench import Method, Needs
from mvbench._toolkit.common import SEARCHED_SCALINGS
from mvbench._toolkit.graphs import (
    capped_neighbours,
    cluster_embedding,
    neighbour_graph,
    spectral_embedding,
    with_background,
)
from mvbench.toolkit import Seed, check_choice, check_integers, check_scaling
from mvbench_baselines.shared.kernels import check_room, gaussian, varying


class ConcatSpectral(Method):
    """The normalised cut of one affinity on all views side by side.

    affinity: "neighbours" for a sparse graph of Euclidean neighbours, or "gaussian" for the
        kernel of the kernel methods, uncentred, as a cut needs weights that are not negative.
    n_neighbours: links per sample. Small data gets fewer: at most the other members of a cluster
        of mean size.
    n_init: k-means restarts.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(complete=True)
    search_space = {"n_neighbours": (5, 10, 20, 50), "scaling": SEARCHED_SCALINGS}

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        affinity: str = "neighbours",
        n_neighbours: int = 10,
        n_init: int = 10,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.affinity = affinity
        self.n_neighbours = n_neighbours
        self.n_init = n_init
        self.scaling = scaling

    def check_params(self) -> None:
        check_choice(self, "affinity", ("neighbours", "gaussian"))
        check_integers(self, n_neighbours=1, n_init=1)
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        X, k = np.hstack(varying(self.prepare(Xs))), self.n_clusters
        if self.affinity == "gaussian":
            check_room([len(X)])
            self.embedding_ = spectral_embedding(gaussian(X), k)
        else:
            graph = neighbour_graph(X, capped_neighbours(self.n_neighbours, len(X), k))
            self.embedding_ = spectral_embedding(with_background(graph + graph.T), k)
        self.labels_ = cluster_embedding(self.embedding_, k, self.random_state, self.n_init)
        return self
