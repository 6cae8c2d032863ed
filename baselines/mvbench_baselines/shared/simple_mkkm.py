"""Localized SimpleMKKM's min-max problem, which RMVC also solves for its candidates."""

from typing import NamedTuple

import numpy as np

from mvbench.toolkit import Views, top_eigenpairs
from mvbench_baselines.shared.kernels import check_room, view_kernel

MAX_SAMPLES = 9_000  # what `check_room` allows for two views
_WORKING_MATRICES = 4
_MAX_ITERATIONS = 500
_TOLERANCE = 1e-4  # on the weights
_ARMIJO = 0.25


class Solution(NamedTuple):
    embedding: np.ndarray  # H
    weights: np.ndarray  # gamma
    objective: list[float]


class LocalKernels:
    """The kernels of complete views, and each sample's ranking of the others by their mean."""

    def __init__(self, views: Views) -> None:
        n = len(views[0])
        check_room([n] * (len(views) + _WORKING_MATRICES))
        self.kernels = np.empty((len(views), n, n))
        for kernel, X in zip(self.kernels, views, strict=True):
            kernel[:] = view_kernel(X)
        self.ranks = np.empty((n, n), np.int32)
        for i, ranks in enumerate(self.ranks):
            similarity = self.kernels[:, i].sum(axis=0)
            similarity[i] = -np.inf
            ranks[np.argsort(-similarity, kind="stable")] = np.arange(n)

    def shared_neighbourhoods(self, tau: float) -> np.ndarray:
        """M: for each pair, the neighbourhoods of round(tau n) other samples that hold both."""
        n = len(self.ranks)
        size = min(max(int(tau * n + 0.5), 1), n - 1)
        members = (self.ranks < size).astype(np.float32)  # exact for counts below 2^24
        return members.T @ members

    def evaluate(
        self, weights: np.ndarray, counts: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The maximising H, and t_p = tr(H' L_p H). Then J = sum gamma_p^2 t_p."""
        work = np.tensordot(weights**2, self.kernels, axes=1)
        work *= counts
        H = top_eigenpairs(work, k)[1]
        np.matmul(H, H.T, out=work)
        work *= counts
        return H, np.tensordot(self.kernels, work)

    def solve(self, tau: float, k: int) -> Solution:
        """Minimise J over the simplex, by descent with Armijo's rule.

        Each step heads for the weights that are best for the present H. That direction lowers
        J unless every gamma_p t_p is equal, which is the minimum, and never leaves the simplex.
        """
        counts = self.shared_neighbourhoods(tau)
        weights = np.full(len(self.kernels), 1 / len(self.kernels))
        H, traces = self.evaluate(weights, counts, k)
        objective = [float(weights**2 @ traces)]
        for _ in range(_MAX_ITERATIONS):
            inverse = 1 / traces.clip(min=1e-12)
            step = inverse / inverse.sum() - weights
            while np.abs(step).max() > _TOLERANCE:
                trial_H, trial_traces = self.evaluate(weights + step, counts, k)
                value = float((weights + step) ** 2 @ trial_traces)
                if value <= objective[-1] + _ARMIJO * (2 * weights * traces) @ step:
                    break
                step /= 2
            else:
                break
            weights, H, traces = weights + step, trial_H, trial_traces
            objective.append(value)
        return Solution(H, weights, objective)
