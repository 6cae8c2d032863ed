"""What each view alone says about a sample's cluster, and how far the views agree.

A view's evidence is ln(p_v[i, k] / pi_k): its probability of cluster k for sample i, over that
cluster's share. If the views are independent within a cluster, their evidence adds up.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from mvbench_consensus.features import Basis

KERNEL_RIDGE = 0.03
LINEAR_RIDGE = 1.0
_DOUBT = 0.02  # the chance that a view says nothing, so that no view can veto a cluster
_NEWTON_STEPS = 8
_MOST_SHARPNESS = 3.0


@dataclass(frozen=True)
class Classifier:
    """Ridge regression on one view's basis, read by linear discriminant analysis.

    left_out: (points, clusters), the evidence for each training point from a fit without it.
    """

    coefficients: np.ndarray
    intercepts: np.ndarray
    shares: np.ndarray
    left_out: np.ndarray

    @classmethod
    def fit(cls, basis: Basis, members: np.ndarray, ridge: float, to_assign: bool) -> "Classifier":
        """`members` is one-hot, (points, clusters). A cluster may be empty.

        to_assign: it will be called on points, and not only asked for `left_out`.
        """
        n, n_clusters = members.shape
        weights = basis.weights
        shares = weights @ members / n
        coefficients, predictions = leave_one_out(basis, members - shares, ridge)
        if to_assign:
            sound = _sound_directions(members.T * weights @ predictions)
            coefficients, predictions = coefficients @ sound, predictions @ sound
        centres = members.T * weights @ predictions / np.where(shares > 0, n * shares, 1)[:, None]
        residuals = predictions - members @ centres
        scatter = residuals.T * weights @ residuals / n
        # The predictions sum to zero, so their scatter is singular.
        scatter += (1e-3 * scatter.trace() / n_clusters + 1e-9) * np.eye(n_clusters)
        slopes = np.linalg.solve(scatter, centres.T)
        intercepts = -0.5 * (centres * slopes.T).sum(axis=1)
        scores = predictions @ slopes + intercepts
        sharpness = _sharpness(scores, members, weights, shares)
        return cls(
            sharpness * coefficients @ slopes,
            sharpness * intercepts,
            shares,
            _evidence(sharpness * scores, shares),
        )

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The evidence for points at which the basis has these values."""
        return _evidence(values @ self.coefficients + self.intercepts, self.shares)


@dataclass(frozen=True)
class Verdict:
    """The views' classifiers of one partition, and what they say together.

    joint: (samples, clusters), ln(share) plus the left-out evidence of a sample's views.
    agreement: the mean gain of the samples that have several views.
    """

    classifiers: list[Classifier]
    log_shares: np.ndarray
    joint: np.ndarray
    agreement: float


def judge(
    bases: Sequence[Basis],
    mask: np.ndarray,
    labels: np.ndarray,
    ridge: float,
    *,
    to_assign: bool = False,
) -> Verdict:
    """Have every view predict `labels`. Their distinct values, in order, become the clusters."""
    members = (labels[:, None] == np.unique(labels)).astype(np.float64)
    log_shares = np.log(members.mean(axis=0))
    joint = np.tile(log_shares, (len(labels), 1))
    classifiers = []
    for basis, rows in zip(bases, mask.T, strict=True):
        classifiers.append(Classifier.fit(basis, members[rows], ridge, to_assign))
        joint[rows] += classifiers[-1].left_out
    shared = gains(joint[mask.sum(axis=1) > 1])
    return Verdict(classifiers, log_shares, joint, float(shared.mean()) if shared.size else 0.0)


def gains(joint: np.ndarray) -> np.ndarray:
    """ln of how much likelier a sample's views are together than if they were unrelated."""
    return np.logaddexp.reduce(joint, axis=1)


def leave_one_out(basis: Basis, targets: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The ridge coefficients of centred targets, and each row's prediction from the other rows."""
    values, weights = basis.values, basis.weights[:, None]
    shrinkage = basis.shrinkage(ridge, targets.shape[1])[:, None]
    coefficients = shrinkage * (values.T @ (weights * targets).astype(np.float32))
    leverage = (weights * (np.square(values) @ shrinkage + 1 / len(values))).clip(max=0.999)
    return coefficients, (values @ coefficients - leverage * targets) / (1 - leverage)


def _sound_directions(covariance: np.ndarray) -> np.ndarray:
    """The projection on the contrasts of clusters in which predictions rise with the labels.

    Where a view cannot tell two clusters apart, leaving a sample out tilts its prediction towards
    the other one. Discriminant analysis learns to read that tilt, which no other point has.
    """
    values, vectors = np.linalg.eigh(covariance + covariance.T)
    return vectors[:, values > 0] @ vectors[:, values > 0].T


def _posterior(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    # Sums over a few clusters are quicker column by column.
    with np.errstate(divide="ignore"):
        return softmax(np.asfortranarray(scores) + np.log(shares), axis=1)


def _evidence(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A view has none for or against a cluster that it has never seen."""
    ratios = np.divide(
        _posterior(scores, shares), shares, out=np.ones_like(scores), where=shares > 0
    )
    return np.log((1 - _DOUBT) * ratios + _DOUBT)


def _sharpness(
    scores: np.ndarray, members: np.ndarray, weights: np.ndarray, shares: np.ndarray
) -> float:
    """The factor on the scores under which the labels are likeliest, by damped Newton steps."""
    scores = np.asfortranarray(scores)  # as in `_posterior`, but once
    own, factor = (scores * members).sum(axis=1), 0.5
    for _ in range(_NEWTON_STEPS):
        weighted = _posterior(factor * scores, shares) * scores
        expected = weighted.sum(axis=1)
        curvature = weights @ ((weighted * scores).sum(axis=1) - expected**2)
        step = weights @ (own - expected) / max(curvature, 1e-9)
        factor = float(np.clip(factor + step, factor / 3, min(3 * factor, _MOST_SHARPNESS)))
        if abs(step) < 1e-3:
            break
    return factor
