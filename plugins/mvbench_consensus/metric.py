"""The `agreement` of any method's partition."""

import numpy as np

from mvbench import Unsuitable
from mvbench._toolkit.views import Views, flatten, presence
from mvbench_consensus.evidence import KERNEL_RIDGE, judge
from mvbench_consensus.training import Training

MAX_SAMPLES = 5000


def agreement(Xs: Views, predicted: np.ndarray) -> float:
    """The gain in log-likelihood, per sample, from linking the views through the clusters.

    It is 0 for one cluster and near 0 for unrelated views. V views that all tell K equal clusters
    apart approach (V - 1) ln K.
    """
    if len(Xs) < 2:
        raise Unsuitable("Agreement compares views, and there is only one.")
    if not (presence(Xs).sum(axis=1) > 1).any():
        raise Unsuitable("Agreement compares the views of a sample, and no sample has two.")
    rng = np.random.RandomState(0)
    training = Training.draw(flatten(Xs), MAX_SAMPLES, True, rng)
    if not training.shared.any():
        raise Unsuitable("Agreement compares views that vary, and no sample has two of those.")
    labels = np.asarray(predicted)[training.rows]
    bases = training.kernel_bases(len(np.unique(labels)), rng)
    return judge(bases, training.mask, labels, KERNEL_RIDGE).agreement
