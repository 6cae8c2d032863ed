"""UEAF: J. Wen, Z. Zhang, Y. Xu, B. Zhang, L. Fei and H. Liu, "Unified Embedding Alignment with
Missing Views Inferring for Incomplete Multi-View Clustering", AAAI 2019. Follows the authors' code.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial.distance import cdist
from scipy.special import softmax

from mvbench import InputError, Method, Needs
from mvbench._toolkit.algebra import operator, polar
from mvbench._toolkit.common import SEARCHED_SCALINGS, check_memory
from mvbench._toolkit.graphs import cluster_embedding, either_end, neighbour_graph
from mvbench.toolkit import (
    Seed,
    Views,
    check_between,
    check_choice,
    check_integers,
    check_positive,
    check_scaling,
    draw_seeds,
    presence,
    private_rng,
    top_eigenpairs,
    unit_rows,
)
from mvbench_baselines.shared.scaling import centre_dense

_TOLERANCE = 1e-5


class Lambdas(NamedTuple):
    feature_graph: float
    sample_graph: float
    rank: float


# The authors' demo has one setting for each missing rate: 10%, 30% and 50%.
GRID = (Lambdas(0.1, 0.01, 1e-5), Lambdas(0.01, 0.1, 1e-5), Lambdas(1e-5, 10.0, 1e-5))


class UEAF(Method):
    """One embedding Z of all views, learned with the absent rows and a graph S of the samples.

    With Y_v a view at unit row length, M_v its inferred rows and L_v the graph of its features:
        e_v = |Y_v - Z B_v'|^2 + lam1 tr(M_v L_v M_v') + lam2 / 2 sum_ij S_ij^2 |z_i - z_j|^2
        J = sum_v w_v^r e_v + lam3 tr(F' Lap(S) F)

    lam1, lam2, lam3: as above. The defaults are those that the authors' demo runs with.
    r: above 1; the larger, the more even the view weights w, if they are learned.
    n_neighbours: of each feature, in L_v.
    max_iter: the most iterations.
    grid: also fit each of the demo's three settings of the lambdas, into `alternatives_`.
    weights: "equal" keeps w fixed. "learned" is the authors' step, which gives nearly all the
        weight to the view that is easiest to reconstruct, whatever it says of the clusters.
    start: of the inferred rows: the view's "mean", or the authors' uniform "noise", which is far
        longer than an observed row.
    centre: subtract a dense view's mean before its rows are brought to unit length. The authors
        do not, and then rows of positive features all point much the same way.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(max_samples=8000, max_features=50_000)
    search_space = {
        "lam1": (1e-5, 0.01, 0.1),
        "lam2": (0.01, 0.1, 10.0),
        "weights": ("equal", "learned"),
        "scaling": SEARCHED_SCALINGS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        lam1: float = 0.01,
        lam2: float = 0.1,
        lam3: float = 1e-5,
        r: float = 3.0,
        n_neighbours: int = 7,
        max_iter: int = 50,
        grid: bool = False,
        weights: str = "equal",
        start: str = "mean",
        centre: bool = True,
        scaling: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.lam1 = lam1
        self.lam2 = lam2
        self.lam3 = lam3
        self.r = r
        self.n_neighbours = n_neighbours
        self.max_iter = max_iter
        self.grid = grid
        self.weights = weights
        self.start = start
        self.centre = centre
        self.scaling = scaling

    def check_params(self) -> None:
        check_integers(self, n_neighbours=1, max_iter=1)
        check_between(self, "lam1", 0)
        check_positive(self, "lam2", "lam3")
        check_between(self, "r", 1, 100)  # far beyond this, w^r underflows
        check_choice(self, "grid", (False, True))
        check_choice(self, "weights", ("equal", "learned"))
        check_choice(self, "start", ("mean", "noise"))
        check_choice(self, "centre", (False, True))
        if self.r == 1:
            raise InputError("r must be above 1.")
        check_scaling(self)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        Xs = self.prepare(Xs)
        check_memory(
            32 * len(Xs[0]) ** 2 + 32 * sum(X.size for X in Xs), "Use fewer samples or features."
        )
        if self.centre:
            Xs = centre_dense(Xs)
        (seed,) = draw_seeds(self.random_state, 1)
        graphs = [feature_laplacian(X, self.n_neighbours) for X in Xs]
        own = Lambdas(self.lam1, self.lam2, self.lam3)
        self.labels_, self.embedding_, self.view_weights_, curve = self._run(Xs, graphs, own, seed)
        self.curves_ = {"objective": curve}
        self.alternatives_ = {
            "lam1={:g}, lam2={:g}, lam3={:g}".format(*lambdas): (
                self.labels_ if lambdas == own else self._run(Xs, graphs, lambdas, seed)[0]
            )
            for lambdas in (GRID if self.grid else ())
        }
        return self

    def _run(
        self, Xs: Views, graphs: list[Any], lambdas: Lambdas, seed: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[float]]:
        """Labels, Z, view weights, and J per iteration as a share of the data's squared norm."""
        rng = private_rng(seed)
        model = Alignment(Xs, graphs, self.n_clusters, lambdas, self.r, rng)
        if self.start == "mean":
            model.start_at_means()
        curve: list[float] = []
        for _ in range(self.max_iter):
            model.update_embedding()
            model.update_graph()
            model.update_indicator()
            model.update_views()
            curve.append(model.update_weights(learn=self.weights == "learned") / model.energy)
            if len(curve) > 2 and abs(curve[-1] - curve[-2]) < _TOLERANCE:
                break
        return cluster_embedding(model.Z, self.n_clusters, rng, n_init=20), model.Z, model.w, curve


class Alignment:
    """The unknowns of J, and the five steps of an iteration in their order."""

    def __init__(
        self,
        Xs: Views,
        graphs: list[Any],
        k: int,
        lambdas: Lambdas,
        r: float,
        rng: np.random.RandomState,
    ) -> None:
        n = len(Xs[0])
        self.graphs, self.k, self.lambdas, self.r = graphs, k, lambdas, r
        self.absent = ~presence(Xs).T
        self.Y = [directions(X) for X in Xs]
        self.energy = sum(float(np.vdot(Y, Y)) for Y in self.Y) or 1.0
        self.w = np.full(len(Xs), 1 / len(Xs))
        self.B = []
        for Y, absent in zip(self.Y, self.absent, strict=True):
            Y[absent] = rng.uniform(size=Y[absent].shape)
            left, _, right = np.linalg.svd(rng.uniform(size=(Y.shape[1], k)), full_matrices=False)
            self.B.append(left if Y.shape[1] > k else right)
        self.S = rng.uniform(size=(n, n))
        self.S = (self.S + self.S.T) / 2
        np.fill_diagonal(self.S, 0)
        self.update_indicator()

    def start_at_means(self) -> None:
        for Y, absent in zip(self.Y, self.absent, strict=True):
            Y[absent] = 0 if absent.all() else Y[~absent].mean(axis=0)

    def update_embedding(self) -> None:
        shares = self.w**self.r / np.sum(self.w**self.r)
        target = np.tensordot(shares, [Y @ B for Y, B in zip(self.Y, self.B, strict=True)], 1)
        self.Z = smooth(target, graph_laplacian(self.S**2), self.lambdas.sample_graph)

    def update_graph(self) -> None:
        """The released step, which projects without weights and so can raise J."""
        scale = self.lambdas.rank / (2 * self.lambdas.sample_graph * np.sum(self.w**self.r))
        distances = cdist(self.Z, self.Z, "sqeuclidean")
        self.S = cdist(self.F, self.F, "sqeuclidean")
        self.S /= np.maximum(distances, 1e-10)
        self.S *= -scale
        project_off_diagonal(self.S)
        self.roughness = float(np.einsum("ij,ij,ij->", self.S, self.S, distances))

    def update_indicator(self) -> None:
        A = self.S + self.S.T
        A /= 2
        degrees = A.sum(axis=1)
        # The smallest eigenvalues of Lap(S) are the largest of shift - Lap(S), which is positive.
        shift = 2 * degrees.max()
        np.fill_diagonal(A, shift - degrees)
        values, self.F = top_eigenpairs(A, self.k)
        self.cut = float(np.sum(shift - values))  # tr(F' Lap(S) F)

    def update_views(self) -> None:
        for v, (Y, L, absent) in enumerate(zip(self.Y, self.graphs, self.absent, strict=True)):
            self.B[v] = polar(Y.T @ self.Z)
            if absent.any():
                Y[absent] = self.Z[absent] @ smooth(self.B[v], L, self.lambdas.feature_graph).T

    def update_weights(self, *, learn: bool = True) -> float:
        """Returns J."""
        a, b, c = self.lambdas
        costs = np.empty(len(self.Y))
        for v, (Y, L, absent) in enumerate(zip(self.Y, self.graphs, self.absent, strict=True)):
            M, residual = Y[absent].T, self.Z @ self.B[v].T
            residual -= Y
            # As released, the last term is counted lam1 times for each absent row.
            penalty = np.sum(M * (L @ M)) + absent.sum() * b / 2 * self.roughness
            costs[v] = np.vdot(residual, residual) + a * penalty
        if learn:
            self.w = softmax(np.log(np.maximum(costs, 1e-10)) / (1 - self.r))
        return float(self.w**self.r @ costs + c * self.cut)


def directions(X: np.ndarray) -> np.ndarray:
    """Observed rows at unit length, and absent ones zero."""
    return unit_rows(np.nan_to_num(X).astype(np.float64))


def feature_laplacian(X: np.ndarray, n_neighbours: int) -> Any:
    """The sparse Laplacian of the neighbour graph whose points are the view's columns."""
    return laplacian(either_end(neighbour_graph(directions(X).T, n_neighbours))).tocsr()


def graph_laplacian(A: np.ndarray) -> LinearOperator:
    """The Laplacian of (A + A') / 2, without forming it."""
    degrees = (A.sum(axis=0) + A.sum(axis=1))[:, None]
    return operator(len(A), lambda X: (degrees * X - A @ X - (X.T @ A).T) / 2)


def smooth(X: np.ndarray, L: Any, weight: float) -> np.ndarray:
    """(I + weight L)^-1 X for a Laplacian L, by conjugate gradients on all columns at once."""
    system = LinearOperator(
        (X.size, X.size), lambda x: x + weight * (L @ x.reshape(X.shape)).ravel(), dtype=X.dtype
    )
    solution, failed = cg(system, X.ravel(), rtol=1e-10)
    if failed:
        raise FloatingPointError("A graph's system did not converge. Lower lam1 and lam2.")
    return solution.reshape(X.shape)


def project_off_diagonal(T: np.ndarray) -> None:
    """In place, move each row to the nearest distribution that has a zero on the diagonal."""
    n = len(T)
    np.fill_diagonal(T, 0)
    # Where one shift leaves nothing negative, it is the projection; only the rest need a sort.
    shifts = (1 - T.sum(axis=1)) / (n - 1)
    for i in np.flatnonzero(T.min(axis=1) + shifts <= 0):
        T[i, i] = -np.inf
        T[i] -= T[i].max()  # keeps the sums below accurate, however large the entries
        falling = np.sort(T[i])[:0:-1]
        shifts[i] = np.min((1 - falling.cumsum()) / np.arange(1, n))
    T += shifts[:, None]
    np.maximum(T, 0, out=T)
    np.fill_diagonal(T, 0)
