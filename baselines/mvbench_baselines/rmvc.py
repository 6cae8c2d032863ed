"""RMVC (Tao et al., 2018). A partition's n x n matrix Y Y' is never formed."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.linalg import qr
from scipy.optimize import minimize
from sklearn.metrics.cluster import contingency_matrix

from mvbench import InputError, Method, Needs
from mvbench._toolkit.algebra import polar
from mvbench._toolkit.common import SEARCHED_SCALINGS
from mvbench._toolkit.graphs import cluster_embedding, spectral_embedding
from mvbench.toolkit import Seed, check_integers, check_scaling, private_rng, unit_rows
from mvbench_baselines.shared.kernels import gaussian, varying
from mvbench_baselines.shared.simple_mkkm import MAX_SAMPLES, LocalKernels

_ROTATIONS = 30
_REFINEMENTS = 200
_EPSILON = np.finfo(np.float64).eps


class RMVC(Method):
    """The blend of candidate partitions whose worst-case gain over the single views is largest.

    As in DSMVC's comparison, the single views are clustered by normalised cut, and the candidates
    come from localized SimpleMKKM. A cluster can be empty.

    taus: one candidate for each of these neighbourhood sizes.
    n_init: k-means restarts for each single view and candidate.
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
        taus: Sequence[float] = (0.1, 0.3, 0.5, 0.7, 0.9),
        n_init: int = 10,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.taus = taus
        self.n_init = n_init
        self.scaling = scaling

    def check_params(self) -> None:
        check_integers(self, n_init=1)
        if not (
            isinstance(self.taus, list | tuple)
            and self.taus
            and all(isinstance(tau, Real) and 0 < float(tau) <= 1 for tau in self.taus)
        ):
            raise InputError(
                f"taus must list numbers in (0, 1], such as [0.2, 0.6], not {self.taus!r}."
            )
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = varying(self.prepare(Xs))
        k, rng = self.n_clusters, private_rng(self.random_state)
        kernels = LocalKernels(views)
        self.candidates_ = [
            cluster_embedding(kernels.solve(tau, k).embedding, k, rng, self.n_init)
            for tau in self.taus
        ]
        self.single_views_ = [
            cluster_embedding(spectral_embedding(gaussian(X), k), k, rng, self.n_init)
            for X in views
        ]
        self.weights_ = candidate_weights(self.candidates_, self.single_views_)
        Z = blend(self.candidates_, self.weights_, k)
        F = np.linalg.svd(Z, full_matrices=False)[0][:, :k]
        self.labels_ = refine(Z, rotate(F)[0]).argmax(axis=1)
        return self


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    """The inner product of two partitions' matrices Y Y', from their contingency table."""
    counts = contingency_matrix(a, b)
    return float((counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum())


def candidate_weights(candidates: list[np.ndarray], singles: list[np.ndarray]) -> np.ndarray:
    """The alpha on the simplex that minimises alpha' G alpha + m' alpha."""
    G = np.array([[overlap(a, b) for b in candidates] for a in candidates])
    # m_l = min_v |S_v - P_l|^2 - G_ll, in which G_ll cancels.
    m = np.array([min(overlap(s, s) - 2 * overlap(s, c) for s in singles) for c in candidates])
    alpha = minimize(
        lambda alpha: (alpha @ G @ alpha + m @ alpha, 2 * G @ alpha + m),
        np.full(len(G), 1 / len(G)),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(G),
        constraints={"type": "eq", "fun": lambda alpha: alpha.sum() - 1, "jac": np.ones_like},
        options={"ftol": 1e-12, "maxiter": 500},
    ).x.clip(min=0)
    return alpha / alpha.sum()


def blend(candidates: list[np.ndarray], weights: np.ndarray, k: int) -> np.ndarray:
    """Z, such that Z Z' is the weighted sum of the candidates' matrices."""
    return np.hstack(
        [
            np.eye(k)[labels] * np.sqrt(weight / np.bincount(labels)[labels, None])
            for labels, weight in zip(candidates, weights, strict=True)
        ]
    )


def rotate(F: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """Spectral rotation: one-hot rows near a rotation of F's unit rows, and each step's error."""
    k = F.shape[1]
    F = unit_rows(np.where(F.any(axis=1, keepdims=True), F, 1))
    # Start from k nearly orthogonal rows. The authors' random start often merges two clusters,
    # even in a blend of identical candidates, and no later step parts them.
    rotation = polar(F[qr(F.T, mode="r", pivoting=True)[1][:k]].T)
    errors: list[float] = []
    for _ in range(_ROTATIONS):
        rotated = F @ rotation
        one_hot = np.eye(k)[rotated.argmax(axis=1)]
        errors.append(float(np.square(rotated - one_hot).sum()))
        if len(errors) > 1 and errors[-2] - errors[-1] <= 1e-6 * errors[-1]:
            break
        rotation = polar(F.T @ one_hot)
    return one_hot, errors


def refine(Z: np.ndarray, one_hot: np.ndarray) -> np.ndarray:
    """Multiplicative updates towards the Q >= 0 with Q'Q = I that maximises tr(Q' Z Z' Q)."""
    Q = unit_rows(one_hot.T + 0.2).T
    for _ in range(_REFINEMENTS):
        AQ = Z @ (Z.T @ Q)
        Q = unit_rows((Q * np.sqrt((AQ + _EPSILON) / (Q @ (Q.T @ AQ) + _EPSILON))).T).T
    return Q
