"""EE-R-IMVC (Liu et al., 2021): late fusion of imputed base partitions, with a prior."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mvbench import Method, Needs
from mvbench._toolkit.algebra import polar
from mvbench._toolkit.common import SEARCHED_SCALINGS
from mvbench._toolkit.graphs import cluster_embedding
from mvbench.toolkit import Seed, check_between, check_choice, check_integers, check_scaling
from mvbench_baselines.shared.kernels import MAX_SAMPLES, settled
from mvbench_baselines.shared.late_fusion import (
    MAX_ITERATIONS,
    PRIOR_WEIGHTS,
    Partitions,
    base_partitions,
    best_weights,
    fuse,
    unaligned,
)

_GRID = range(-15, 16, 3)  # powers of two
_TOLERANCE = 1e-4


class EERIMVC(Method):
    """Maximise tr(H' (sum_v w_v H_v W_v + lambda H_0)), also over the absent rows of each H_v.

    prior_weight: lambda. The authors give no default; 1 is the centre of their grid, and 0 is
        their unregularised EE-IMVC.
    grid: also fill `alternatives_` with a labeling for each lambda in 2^-15, 2^-12, ..., 2^15.
    n_init: k-means restarts.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(max_samples=MAX_SAMPLES)
    search_space = {"prior_weight": PRIOR_WEIGHTS, "scaling": SEARCHED_SCALINGS}

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        prior_weight: float = 1.0,
        grid: bool = False,
        n_init: int = 50,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.prior_weight = prior_weight
        self.grid = grid
        self.n_init = n_init
        self.scaling = scaling

    def check_params(self) -> None:
        check_between(self, "prior_weight", 0, 2**30)
        check_choice(self, "grid", (False, True))
        check_integers(self, n_init=1)
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        partitions = base_partitions(self.prepare(Xs), self.n_clusters)
        solution = solve(partitions, self.prior_weight)
        self.embedding_, self.weights_ = solution.consensus, solution.weights
        self.curves_ = {"objective": solution.objective}
        self.labels_ = self._labels(solution)
        if self.grid:
            self.alternatives_ = {
                f"lambda=2^{power}": self._labels(solve(partitions, 2.0**power)) for power in _GRID
            }
        return self

    def _labels(self, solution: "Solution") -> np.ndarray:
        return cluster_embedding(
            solution.consensus, self.n_clusters, self.random_state, self.n_init
        )


class Solution(NamedTuple):
    consensus: np.ndarray
    bases: np.ndarray
    rotations: np.ndarray
    weights: np.ndarray
    objective: list[float]


def solve(partitions: Partitions, prior_weight: float) -> Solution:
    bases, prior = partitions.bases.copy(), prior_weight * partitions.prior
    rotations, weights = unaligned(bases)
    target = fuse(bases, rotations, weights) + prior
    objective: list[float] = []
    while len(objective) < MAX_ITERATIONS and not settled(objective, _TOLERANCE):
        consensus = polar(target)
        rotations = polar(bases.mT @ consensus)
        for base, rotation, absent in zip(bases, rotations, partitions.absent, strict=True):
            if absent.any():
                base[absent] = polar(consensus[absent] @ rotation.T)
        weights = best_weights(bases, rotations, consensus)
        target = fuse(bases, rotations, weights) + prior
        objective.append(float(np.vdot(consensus, target)))
    return Solution(consensus, bases, rotations, weights, objective)
