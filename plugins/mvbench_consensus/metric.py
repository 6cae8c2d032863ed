"""The `agreement` of any method's partition."""

import numpy as np

from mvbench import Unsuitable
from mvbench._toolkit.common import flatten, shared_by_trials
from mvbench.toolkit import Views, presence
from mvbench_consensus.evidence import KERNEL_RIDGE, gains, judge
from mvbench_consensus.features import Basis, kernel_basis
from mvbench_consensus.training import Training

MAX_SAMPLES = 5000
MAX_CLUSTERS = 500  # the classifiers' cost is cubic in them
_FOLDS = 3


def agreement(Xs: Views, predicted: np.ndarray) -> float:
    """The gain in log-likelihood, per sample, from linking the views through the clusters.

    It is 0 for one cluster, and about 0 or less for unrelated views. V views that all tell
    K equal clusters apart approach (V - 1) ln K.
    """
    if len(Xs) < 2:
        raise Unsuitable("Agreement compares views, and there is only one.")
    if not (presence(Xs).sum(axis=1) > 1).any():
        raise Unsuitable("Agreement compares the views of a sample, and no sample has two.")
    if (n_clusters := len(np.unique(predicted))) > MAX_CLUSTERS:
        raise Unsuitable(f"Agreement takes at most {MAX_CLUSTERS} clusters, not {n_clusters}.")
    rng = np.random.RandomState(0)
    training = shared_by_trials(Training.draw)(flatten(Xs), MAX_SAMPLES, True, rng)
    if not training.shared.any():
        raise Unsuitable("Agreement compares views that vary, and no sample has two of those.")
    labels = np.asarray(predicted)[training.rows]
    # Leaving one out of the regression is not enough here: the discriminant analysis would
    # still see every label, and reward any partition into many small clusters.
    folds = rng.permutation(len(labels)) % _FOLDS
    found = np.zeros(len(labels))
    for fold in range(_FOLDS):
        unseen = folds == fold
        found[unseen] = _gains(training, labels, ~unseen, rng)[unseen]
    return float(found[training.shared].mean())


def _gains(
    training: Training, labels: np.ndarray, seen: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """Every sample's gain, under classifiers that learnt from the `seen` ones alone."""
    n_clusters, weights = len(np.unique(labels)), training.weights * seen
    views = np.flatnonzero(training.mask[seen].any(axis=0))
    mask = training.mask[:, views]
    parts = [(training.points[v], weights[rows]) for v, rows in zip(views, mask.T, strict=True)]
    return gains(judge(_kernel_bases(parts, n_clusters, rng), mask, labels, KERNEL_RIDGE).joint)


@shared_by_trials
def _kernel_bases(
    parts: list[tuple[np.ndarray, np.ndarray]], n_clusters: int, rng: np.random.RandomState
) -> list[Basis]:
    return [kernel_basis(points, weights, n_clusters, rng) for points, weights in parts]
