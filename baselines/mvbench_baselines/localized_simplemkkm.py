"""Localized SimpleMKKM (Liu et al., 2021). The toolkit holds the solver, which RMVC shares."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mvbench import Method, Needs
from mvbench._toolkit.common import SEARCHED_SCALINGS, shared_by_trials
from mvbench._toolkit.graphs import cluster_embedding
from mvbench.toolkit import (
    Seed,
    check_between,
    check_choice,
    check_integers,
    check_positive,
    check_scaling,
)
from mvbench_baselines.shared.kernels import varying
from mvbench_baselines.shared.simple_mkkm import MAX_SAMPLES, LocalKernels, Solution

_GRID = [step / 20 for step in range(1, 20)]


class LocalizedSimpleMKKM(Method):
    """Minimise over gamma the maximum over H of tr(H' (M * sum_p gamma_p^2 G_p) H).

    M counts, for each pair of samples, the neighbourhoods that hold both.

    tau: a neighbourhood's share of the samples. The paper has no default; its authors' later
        demo fixes 0.4.
    grid: also fill `alternatives_` with a labeling for each tau in 0.05, 0.1, ..., 0.95.
    n_init: k-means restarts.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(complete=True, max_samples=MAX_SAMPLES)
    search_space = {"tau": _GRID, "scaling": SEARCHED_SCALINGS}

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        tau: float = 0.4,
        grid: bool = False,
        n_init: int = 10,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.tau = tau
        self.grid = grid
        self.n_init = n_init
        self.scaling = scaling

    def check_params(self) -> None:
        check_positive(self, "tau")
        check_between(self, "tau", 0, 1)
        check_choice(self, "grid", (False, True))
        check_integers(self, n_init=1)
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        kernels = shared_by_trials(LocalKernels)(varying(self.prepare(Xs)))
        solution = kernels.solve(self.tau, self.n_clusters)
        self.embedding_, self.weights_ = solution.embedding, solution.weights
        self.curves_ = {"objective": solution.objective}
        self.labels_ = self._labels(solution)
        if self.grid:
            self.alternatives_ = {
                f"tau={tau}": self._labels(kernels.solve(tau, self.n_clusters)) for tau in _GRID
            }
        return self

    def _labels(self, solution: Solution) -> np.ndarray:
        return cluster_embedding(
            solution.embedding, self.n_clusters, self.random_state, self.n_init
        )
