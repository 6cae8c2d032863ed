"""Spectral clustering of the concatenated views."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mvbench import Method, Needs
from mvbench._toolkit.graphs import spectral_embedding
from mvbench._toolkit.kernels import MAX_SAMPLES, gaussian, varying
from mvbench._toolkit.kmeans import Seed, cluster_embedding
from mvbench._toolkit.params import check_integers


class ConcatSpectral(Method):
    """The normalised cut of one Gaussian kernel on all views side by side.

    The kernel is not centred, as a cut needs weights that are not negative.

    n_init: k-means restarts.
    """

    needs = Needs(complete=True, max_samples=MAX_SAMPLES)
    scaling = "minmax"

    def __init__(self, n_clusters: int = 8, random_state: Seed = None, *, n_init: int = 10) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_init = n_init

    def check_params(self) -> None:
        check_integers(self, n_init=1)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        affinity = gaussian(np.hstack(varying(self.prepare(Xs))))
        self.embedding_ = spectral_embedding(affinity, self.n_clusters)
        self.labels_ = cluster_embedding(
            self.embedding_, self.n_clusters, self.random_state, self.n_init
        )
        return self
