"""MVC-LFA (Wang et al., 2019): late fusion by alignment maximisation."""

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

_GRID = range(-15, 16)  # powers of two
_TOLERANCE = 1e-6


class MVCLFA(Method):
    """Maximise tr(H' sum_p beta_p H_p W_p) + lambda tr(H' M), M being the mean kernel's partition.

    prior_weight: lambda. The authors give no default; 1 is the centre of their grid.
    running_sum: add each iteration's fused partition to all earlier ones, as the released code
        does. The objective can then fall.
    grid: also fill `alternatives_` with a labeling for each lambda in 2^-15, 2^-14, ..., 2^15.
    n_init: k-means restarts.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(complete=True, max_samples=MAX_SAMPLES)
    search_space = {"prior_weight": PRIOR_WEIGHTS, "scaling": SEARCHED_SCALINGS}

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        prior_weight: float = 1.0,
        running_sum: bool = False,
        grid: bool = False,
        n_init: int = 50,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.prior_weight = prior_weight
        self.running_sum = running_sum
        self.grid = grid
        self.n_init = n_init
        self.scaling = scaling

    def check_params(self) -> None:
        check_between(self, "prior_weight", 0, 2**30)
        check_choice(self, "running_sum", (False, True))
        check_choice(self, "grid", (False, True))
        check_integers(self, n_init=1)
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        partitions = base_partitions(self.prepare(Xs), self.n_clusters)
        solution = solve(partitions, self.prior_weight, self.running_sum)
        self.embedding_, self.weights_ = solution.consensus, solution.weights
        self.curves_ = {"objective": solution.objective}
        self.labels_ = self._labels(solution)
        if self.grid:
            self.alternatives_ = {
                f"lambda=2^{power}": self._labels(solve(partitions, 2.0**power, self.running_sum))
                for power in _GRID
            }
        return self

    def _labels(self, solution: "Solution") -> np.ndarray:
        return cluster_embedding(
            solution.consensus, self.n_clusters, self.random_state, self.n_init
        )


class Solution(NamedTuple):
    consensus: np.ndarray
    rotations: np.ndarray
    weights: np.ndarray
    objective: list[float]


def solve(partitions: Partitions, prior_weight: float, running_sum: bool = False) -> Solution:
    # H stays in the span of the partitions, so the loop runs on their (V + 1) K coordinates there.
    span = np.linalg.qr(np.hstack([*partitions.bases, partitions.prior]))[0]
    bases, prior = span.T @ partitions.bases, prior_weight * span.T @ partitions.prior
    rotations, weights = unaligned(bases)[0], np.full(len(bases), 1 / len(bases))
    fused = np.zeros_like(prior)
    objective: list[float] = []
    while len(objective) < MAX_ITERATIONS and not settled(objective, _TOLERANCE):
        fused = fuse(bases, rotations, weights) + (fused if running_sum else 0)
        consensus = polar(fused + prior)
        rotations = polar(bases.mT @ consensus)
        weights = best_weights(bases, rotations, consensus)
        objective.append(float(np.vdot(consensus, fuse(bases, rotations, weights) + prior)))
    return Solution(span @ consensus, rotations, weights, objective)
