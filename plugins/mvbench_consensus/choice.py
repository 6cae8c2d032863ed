"""Choosing among partitions, without labels."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from mvbench_consensus.evidence import KERNEL_RIDGE, LINEAR_RIDGE, judge
from mvbench_consensus.features import Basis
from mvbench_consensus.graphs import normalised_cut

_LEAST_CUT = 0.001  # keeps the logarithm of a perfect cut finite


def choose(
    candidates: Mapping[str, np.ndarray],
    kernel: Sequence[Basis],
    linear: Sequence[Basis],
    graph: sparse.csr_array,
    mask: np.ndarray,
    n_clusters: int,
) -> tuple[np.ndarray, dict[str, float]]:
    """The candidate of most merit, as the views relabel it; and each candidate's merit."""
    relabelled, merits = {}, {}
    for name, labels in candidates.items():
        verdict = judge(kernel, mask, labels, KERNEL_RIDGE)
        # Once only: further rounds drift where the views are weak.
        relabelled[name] = verdict.joint.argmax(axis=1)
        # Kernels can learn any quirk that the views share, so linear classifiers judge too.
        agreement = verdict.agreement + judge(linear, mask, labels, LINEAR_RIDGE).agreement
        # Related views also agree on halving a large class. The cut speaks for real gaps.
        gap = -math.log(normalised_cut(graph, labels, n_clusters) + _LEAST_CUT)
        merits[name] = agreement + gap / 2
    # A near tie goes to the candidate that is most like the others.
    for pair in combinations(candidates, 2):
        likeness = adjusted_rand_score(*(relabelled[name] for name in pair))
        for name in pair:
            merits[name] += likeness / (len(candidates) - 1) / 2
    return relabelled[max(merits, key=merits.__getitem__)], merits
