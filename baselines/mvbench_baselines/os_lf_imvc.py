"""OS-LF-IMVC (Zhang et al., 2021): late fusion of imputed base partitions, straight to labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mvbench import Method, Needs
from mvbench._toolkit.algebra import polar
from mvbench._toolkit.common import SEARCHED_SCALINGS
from mvbench.toolkit import Seed, check_between, check_choice, check_scaling
from mvbench_baselines.shared.kernels import MAX_SAMPLES, settled
from mvbench_baselines.shared.late_fusion import (
    MAX_ITERATIONS,
    PRIOR_WEIGHTS,
    Partitions,
    base_partitions,
    best_weights,
    cluster_sums,
    first_directions,
    fuse,
    unaligned,
)

_GRID = range(-15, 16)  # powers of two
_TOLERANCE = 1e-4


class OSLFIMVC(Method):
    """Maximise tr((Y C)' (sum_v w_v H_v W_v + lambda H_0)) over one-hot Y. A cluster can be empty.

    prior_weight: lambda. The authors give no default; 1 is the centre of their grid.
    start: "aligned" turns C and each W_v towards the prior H_0 before the first assignment.
        "released" is the authors' start, which does not. Imputed rows then confirm the first
        labels of incomplete samples, right or wrong, and even easy clusters are often missed.
    grid: also fill `alternatives_` with a labeling for each lambda in 2^-15, 2^-14, ..., 2^15.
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
        start: str = "aligned",
        grid: bool = False,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.prior_weight = prior_weight
        self.start = start
        self.grid = grid
        self.scaling = scaling

    def check_params(self) -> None:
        check_between(self, "prior_weight", 0, 2**30)
        check_choice(self, "start", ("aligned", "released"))
        check_choice(self, "grid", (False, True))
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        partitions = base_partitions(self.prepare(Xs), self.n_clusters)
        aligned = self.start == "aligned"
        directions = first_directions(partitions.prior, self.random_state, aligned=aligned)
        if aligned:
            bases = partitions.bases
            partitions = partitions._replace(bases=bases @ polar(bases.mT @ partitions.prior))
        solution = solve(partitions, directions, self.prior_weight)
        self.labels_, self.weights_ = solution.labels, solution.weights
        self.curves_ = {"objective": solution.objective}
        if self.grid:
            self.alternatives_ = {
                f"lambda=2^{power}": solve(partitions, directions, 2.0**power).labels
                for power in _GRID
            }
        return self


class Solution(NamedTuple):
    labels: np.ndarray
    directions: np.ndarray
    bases: np.ndarray
    rotations: np.ndarray
    weights: np.ndarray
    objective: list[float]


def solve(partitions: Partitions, directions: np.ndarray, prior_weight: float) -> Solution:
    bases, prior = partitions.bases.copy(), prior_weight * partitions.prior
    rotations, weights = unaligned(bases)
    target = fuse(bases, rotations, weights) + prior
    objective: list[float] = []
    while len(objective) < MAX_ITERATIONS and not settled(objective, _TOLERANCE):
        labels = (target @ directions.T).argmax(axis=1)
        directions = polar(cluster_sums(labels, target))
        consensus = directions[labels]  # Y C
        rotations = polar(bases.mT @ consensus)
        for base, rotation, absent in zip(bases, rotations, partitions.absent, strict=True):
            base[absent] = impute(labels[absent], directions @ rotation.T)
        weights = best_weights(bases, rotations, consensus)
        target = fuse(bases, rotations, weights) + prior
        objective.append(float(np.vdot(consensus, target)))
    return Solution(labels, directions, bases, rotations, weights, objective)


def impute(labels: np.ndarray, orthogonal: np.ndarray) -> np.ndarray:
    """polar(Y Q) in closed form. For a cluster that Y lacks, an SVD would add arbitrary rows."""
    return orthogonal[labels] / np.sqrt(np.bincount(labels)[labels, None])
