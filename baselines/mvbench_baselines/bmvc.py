"""BMVC: Z. Zhang, L. Liu, F. Shen, H. T. Shen and L. Shao, "Binary Multi-View Clustering",
IEEE TPAMI 41(7), 2019. Follows the authors' demo, with samples in rows.
"""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax
from sklearn.metrics.pairwise import euclidean_distances

from mvbench import InputError, Method, Needs
from mvbench._toolkit.common import SEARCHED_SCALINGS, check_memory
from mvbench.toolkit import (
    Seed,
    check_between,
    check_integers,
    check_positive,
    check_scaling,
    private_rng,
    top_eigenpairs,
)

_BALANCE_WEIGHT, _BALANCE_STEP = 0.001, 0.01  # the demo's rho and mu
_SMALLEST_COST = 1e-10


class BMVC(Method):
    """One binary code for each sample, learned from all views and clustered by Hamming distance.

    With F_v the similarities to anchors, B the codes, and C[labels] each sample's centroid:
        h_v = |B - F_v U_v|^2 + beta |U_v|^2 - gamma |F_v U_v|^2
        f = sum_v alpha_v^r h_v + lam |B - C[labels]|^2

    n_anchors: random samples that serve as anchors; at most half of the samples are taken. None is
        one sample in 25, but no fewer than 2 * n_clusters and no more than 1000. With many more,
        every view can reproduce any code, and the codes never leave their start.
    n_bits: the length of a code; at most the number of anchors.
    r: above 1; the larger, the more even the view weights alpha.
    beta, gamma, lam: the weights in h_v and f; gamma is below 1.
    max_iter: the iterations. There is no test of convergence.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 3
    needs = Needs(complete=True, max_samples=200_000)
    search_space = {
        "r": (2.0, 5.0, 8.0),
        "beta": (3e-4, 3e-3, 3e-2),
        "gamma": (1e-3, 1e-2, 1e-1),
        "scaling": SEARCHED_SCALINGS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        n_anchors: int | None = None,
        n_bits: int = 128,
        r: float = 5.0,
        beta: float = 0.003,
        gamma: float = 0.01,
        lam: float = 1e-5,
        max_iter: int = 7,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_anchors = n_anchors
        self.n_bits = n_bits
        self.r = r
        self.beta = beta
        self.gamma = gamma
        self.lam = lam
        self.max_iter = max_iter
        self.scaling = scaling

    def check_params(self) -> None:
        if self.n_anchors is not None:
            check_integers(self, n_anchors=1)
        check_integers(self, n_bits=1, max_iter=1)
        check_positive(self, "r", "beta")
        check_between(self, "gamma", 0, 1)
        check_between(self, "lam", 0)
        if self.r <= 1:
            raise InputError(f"r must be above 1, not {self.r!r}.")
        if self.gamma == 1:
            raise InputError("gamma must be below 1.")
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        Xs = self.prepare(Xs)
        n = len(Xs[0])
        m = min(self.n_anchors or min(max(n // 25, 2 * self.n_clusters), 1000), n // 2)
        check_memory(
            8 * (len(Xs) * (n + m) * m + (len(Xs) + 4) * n * min(self.n_bits, m))
            + 16 * sum(X.size for X in Xs),
            "Lower n_anchors, or use fewer samples.",
        )
        rng = private_rng(self.random_state)
        anchors = rng.choice(n, m, replace=False)
        views = [Hasher(anchor_features(X, anchors), self.beta, self.gamma) for X in Xs]

        # A constant view would start every sample at the same code, which it would keep.
        varies = [np.ptp(X, axis=0).any() for X in Xs]
        first_varying = views[int(np.argmax(varies))]
        alpha = np.full(len(views), 1 / len(views))
        B = principal_bits(first_varying.F, min(self.n_bits, m), rng)
        C = B[rng.choice(n, self.n_clusters, replace=False)]
        labels = nearest_centroids(B, C)
        curve = []
        for _ in range(self.max_iter):
            for view in views:
                view.regress(B)
            votes = sum(a**self.r * view.fitted for a, view in zip(alpha, views, strict=True))
            B = np.where(votes + self.lam * C[labels] > 0, 1.0, -1.0)
            C, labels = cluster_codes(B, labels, self.n_clusters)
            costs = np.array([view.cost(B) for view in views])
            alpha = view_weights(costs, self.r)
            curve.append(float(alpha**self.r @ costs + self.lam * np.sum((B - C[labels]) ** 2)))

        self.curves_ = {"objective": curve}
        self.codes_, self.view_weights_, self.labels_ = B.astype(np.int8), alpha, labels
        return self


class Hasher:
    """One view's linear map U from its anchor features F to the codes."""

    def __init__(self, F: np.ndarray, beta: float, gamma: float) -> None:
        self.F, self.beta, self.gamma = F, beta, gamma
        self._factor = cho_factor((1 - gamma) * (F.T @ F) + beta * np.eye(F.shape[1]))

    def regress(self, B: np.ndarray) -> None:
        self.U = cho_solve(self._factor, self.F.T @ B)
        self.fitted = self.F @ self.U

    def cost(self, B: np.ndarray) -> float:
        """h_v."""
        error = np.sum((B - self.fitted) ** 2)
        return float(error + self.beta * np.sum(self.U**2) - self.gamma * np.sum(self.fitted**2))


def anchor_features(X: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """(samples, anchors) Gaussian similarities to the given rows, centred over the samples."""
    X = X - X.mean(axis=0, dtype=np.float64)
    F = euclidean_distances(X, X[anchors], squared=True)
    # When every sample coincides with an anchor, the width would be zero or rounding noise.
    sigma = max(2 * np.sqrt(F.min(axis=1)).mean(), 1e-5 * np.sqrt(F.mean())) or 1.0
    F /= -2 * sigma**2
    np.exp(F, out=F)
    F -= F.mean(axis=0)
    return F


def principal_bits(F: np.ndarray, n_bits: int, rng: np.random.RandomState) -> np.ndarray:
    """The signs of the leading principal components, which are estimated on 1000 samples."""
    sample = F[rng.choice(len(F), min(max(1000, n_bits + 1), len(F)), replace=False)]
    sample -= sample.mean(axis=0)
    axes = top_eigenpairs(sample.T @ sample, n_bits, dense=True)[1]
    return np.where(F @ axes > 0, 1.0, -1.0)


def nearest_centroids(B: np.ndarray, C: np.ndarray) -> np.ndarray:
    """By Hamming distance, which is (bits - b . c) / 2; the first on ties."""
    return (B @ C.T).argmax(axis=1)


def balanced_centroids(B: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Each cluster's majority vote, with ties pushed towards as many bits of each sign."""
    totals = np.array([B[labels == k].sum(axis=0) for k in range(n_clusters)])
    C = np.where(totals >= 0, 1.0, -1.0)
    for _ in range(3):
        descent = totals - _BALANCE_WEIGHT * C.sum(axis=1, keepdims=True)
        C = np.where(C + descent / _BALANCE_STEP >= 0, 1.0, -1.0)
    return C


def cluster_codes(
    B: np.ndarray, labels: np.ndarray, n_clusters: int
) -> tuple[np.ndarray, np.ndarray]:
    """Centroids and labels after ten rounds of binary k-means from `labels`."""
    for _ in range(10):
        C = balanced_centroids(B, labels, n_clusters)
        previous, labels = labels, nearest_centroids(B, C)
        if np.array_equal(previous, labels):
            break
    return C, labels


def view_weights(costs: np.ndarray, r: float) -> np.ndarray:
    """The alpha on the simplex that minimises sum_v alpha_v^r h_v."""
    if costs.min() < _SMALLEST_COST:
        warnings.warn(
            "A view fits the codes so well that its cost is not positive, and it takes nearly "
            "all the weight. Lower n_anchors or gamma to avoid that.",
            RuntimeWarning,
            stacklevel=2,
        )
    return softmax(np.log(np.maximum(costs, _SMALLEST_COST)) / (1 - r))
