"""Weighing partitions without labels, and combining them by a weighted vote."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from mvbench_consensus.evidence import KERNEL_RIDGE, LINEAR_RIDGE, judge
from mvbench_consensus.features import Basis
from mvbench_consensus.graphs import LEAST_CUT, Fused, normalised_cut

_NEAR_TIE = 0.3  # a candidate that trails by so much merit has 1/e of the votes


def combine(
    candidates: Mapping[str, np.ndarray],
    kernel: Sequence[Basis],
    linear: Sequence[Basis],
    fused: Fused,
    mask: np.ndarray,
    n_clusters: int,
) -> tuple[np.ndarray, dict[str, float]]:
    """The labels that win the candidates' vote, and each candidate's merit."""
    ballots, merits = [], {}
    for name, labels in candidates.items():
        verdict = judge(kernel, mask, labels, KERNEL_RIDGE)
        # The views relabel a candidate once only: further rounds drift where they are weak.
        ballots.append(softmax(verdict.joint, axis=1))
        # Kernels can learn any quirk that the views share, so linear classifiers judge too.
        agreement = verdict.agreement + judge(linear, mask, labels, LINEAR_RIDGE).agreement
        merits[name] = agreement + _gap(fused, labels, n_clusters) / 2
    weights = softmax(np.array(list(merits.values())) / _NEAR_TIE)
    return vote(ballots, weights, n_clusters).argmax(axis=1), merits


def vote(ballots: Sequence[np.ndarray], weights: np.ndarray, n_clusters: int) -> np.ndarray:
    """The weighted sum of (samples, clusters) probabilities, matched to those of most weight.

    Among near ties the majority decides, where the best alone would change with the mask.
    """
    padded = [np.pad(ballot, [(0, 0), (0, n_clusters - ballot.shape[1])]) for ballot in ballots]
    leader = padded[weights.argmax()]
    total = np.zeros_like(leader)
    for ballot, weight in zip(padded, weights, strict=True):
        _, matched = linear_sum_assignment(leader.T @ ballot, maximize=True)
        total += weight * ballot[:, matched]
    return total


def _gap(fused: Fused, labels: np.ndarray, n_clusters: int) -> float:
    """How cleanly the clusters come apart: minus the mean logarithm of their cut in both graphs.

    Agreement cannot tell: related views also agree on halving a large class, and views that each
    tell other classes apart need not agree at all. Each graph favours the candidate made from it.
    """
    cuts = (
        normalised_cut(fused.summed, labels, n_clusters),
        normalised_cut(fused.joined, labels[fused.fullest], n_clusters),
    )
    return -sum(math.log(cut + LEAST_CUT) for cut in cuts) / len(cuts)
