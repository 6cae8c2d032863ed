"""OP-LFMVC (Liu et al., 2021): late fusion of base partitions, straight to labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mvbench import Method, Needs
from mvbench._toolkit.algebra import polar
from mvbench._toolkit.common import SEARCHED_SCALINGS
from mvbench.toolkit import Seed, check_scaling
from mvbench_baselines.shared.kernels import MAX_SAMPLES, settled
from mvbench_baselines.shared.late_fusion import (
    MAX_ITERATIONS,
    base_partitions,
    best_weights,
    cluster_sums,
    first_directions,
    fuse,
    unaligned,
)

_TOLERANCE = 1e-4


class OPLFMVC(Method):
    """Maximise tr(C' Y' sum_p beta_p H_p W_p) over one-hot Y. A cluster can be empty.

    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(complete=True, max_samples=MAX_SAMPLES)
    search_space = {"scaling": SEARCHED_SCALINGS}

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.scaling = scaling

    def check_params(self) -> None:
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        partitions = base_partitions(self.prepare(Xs), self.n_clusters)
        directions = first_directions(partitions.prior, self.random_state)
        solution = solve(partitions.bases, directions)
        self.labels_, self.weights_ = solution.labels, solution.weights
        self.curves_ = {"objective": solution.objective}
        return self


class Solution(NamedTuple):
    labels: np.ndarray
    directions: np.ndarray
    rotations: np.ndarray
    weights: np.ndarray
    objective: list[float]


def solve(bases: np.ndarray, directions: np.ndarray) -> Solution:
    rotations, weights = unaligned(bases)
    objective: list[float] = []
    while len(objective) < MAX_ITERATIONS and not settled(objective, _TOLERANCE):
        labels = (fuse(bases, rotations, weights) @ directions.T).argmax(axis=1)
        # Y' H_p stands in for H_p in the other steps, which then cost nothing in n.
        sums = np.array([cluster_sums(labels, base) for base in bases])
        directions = polar(fuse(sums, rotations, weights))
        weights = best_weights(sums, rotations, directions)
        rotations = polar(sums.mT @ directions)
        objective.append(float(np.vdot(directions, fuse(sums, rotations, weights))))
    return Solution(labels, directions, rotations, weights, objective)
