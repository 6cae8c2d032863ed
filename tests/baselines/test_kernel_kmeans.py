"""The kernel recipe, MKKM-IK, localized SimpleMKKM and RMVC against their dense formulas."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import pdist, squareform

from mvbench._toolkit.algebra import operator
from mvbench.toolkit import top_eigenpairs
from mvbench_baselines import mkkm_ik, rmvc
from mvbench_baselines.shared.kernels import view_kernel
from mvbench_baselines.shared.simple_mkkm import LocalKernels
from toy_data import accuracy, blobs


def top(A, k=3):
    values, vectors = np.linalg.eigh(A)
    return values[-k:].sum(), vectors[:, -k:]


def test_kernel_follows_the_recipe():
    X = blobs(30, noise=1)[0][0]
    distances = pdist(X.astype(float))
    C = np.eye(30) - 1 / 30
    A = C @ np.exp(-squareform(distances**2) / (2 * distances.mean() ** 2)) @ C
    np.testing.assert_allclose(
        view_kernel(X), A / np.sqrt(np.outer(*[A.diagonal()] * 2)), atol=1e-9
    )


def test_lanczos_gives_the_dense_eigenpairs_in_order_and_sign():
    A = view_kernel(blobs(350, noise=2)[0][0])
    values, vectors = top_eigenpairs(operator(350, lambda x: A @ x), 4)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(A)[:-5:-1])
    np.testing.assert_allclose(vectors, top_eigenpairs(A, 4, dense=True)[1], atol=1e-6)


def dense_mkkm_ik(Xs, fill, iterations):
    n = len(Xs[0])
    present = [~np.isnan(X[:, 0]) for X in Xs]
    kernels = [view_kernel(X[o]) for X, o in zip(Xs, present, strict=True)]
    G = np.zeros((len(Xs), n, n))
    for g, A, o in zip(G, kernels, present, strict=True):
        g[np.ix_(o, o)] = A
        if fill == "mean":
            g[np.ix_(o, ~o)], g[np.ix_(~o, o)] = A.mean(1)[:, None], A.mean(0)
            g[np.ix_(~o, ~o)] = A.mean()
    w, objective = np.full(len(Xs), 1 / len(Xs)), []
    for _ in range(iterations):
        H = top(np.tensordot(w**2, G, axes=1))[1]
        U = np.eye(n) - H @ H.T
        for g, A, o in zip(G, kernels, present, strict=True):
            T = -U[np.ix_(o, ~o)] @ np.linalg.inv(U[np.ix_(~o, ~o)] + 1e-3 * np.eye(sum(~o)))
            g[np.ix_(o, ~o)], g[np.ix_(~o, o)], g[np.ix_(~o, ~o)] = A @ T, T.T @ A, T.T @ A @ T
        q = np.array([np.trace(g @ U) for g in G])
        w = (1 / q) / (1 / q).sum()
        objective.append(w**2 @ q)
    return H, w, objective


@pytest.mark.parametrize(("fill", "missing"), [("zero", 0.5), ("mean", 0.5), ("zero", 0)])
def test_mkkm_ik_equals_the_dense_updates(fill, missing):
    Xs, _ = blobs(60, dims=(8, 6, 5), missing=missing, noise=2)
    method = mkkm_ik.MKKMIK(3, 0, initial_fill=fill, n_init=1).fit(Xs)
    curve = method.curves_["objective"]
    H, w, objective = dense_mkkm_ik(method.prepare(Xs), fill, len(curve))
    np.testing.assert_allclose(curve, objective)
    np.testing.assert_allclose(method.weights_, w)
    np.testing.assert_allclose(method.embedding_ @ method.embedding_.T, H @ H.T, atol=1e-8)


def test_mkkm_ik_without_its_ridge_never_rises(monkeypatch):
    monkeypatch.setattr(mkkm_ik, "_RIDGE", 1e-12)
    method = mkkm_ik.MKKMIK(3, 0, n_init=1).fit(blobs(60, missing=0.5, noise=2)[0])
    assert np.diff(method.curves_["objective"]).max() <= 1e-9


def test_imputed_kernel_keeps_the_observed_block_and_is_semidefinite():
    rng = np.random.default_rng(0)
    observed = rng.random(40) < 0.6
    A = view_kernel(rng.normal(size=(observed.sum(), 4)))
    kernel = mkkm_ik.ImputedKernel(A, observed, "zero")
    kernel.impute(np.linalg.qr(rng.normal(size=(40, 3)))[0])
    G = kernel @ np.eye(40)
    np.testing.assert_allclose(G[np.ix_(observed, observed)], A)
    assert np.linalg.eigvalsh(G).min() > -1e-10
    assert G[~observed].any()


def local_kernels(Xs, size):
    G = np.array([view_kernel(X) for X in Xs])
    n = G.shape[1]
    M = np.zeros((n, n))
    for i, row in enumerate(G.mean(axis=0)):
        near = sorted(set(range(n)) - {i}, key=lambda j: (-row[j], j))[:size]
        M[np.ix_(near, near)] += 1
    return M, M * G


@pytest.mark.parametrize(("tau", "size"), [(0.25, 13), (0.001, 1), (1, 49)])
def test_neighbourhood_counts_equal_the_block_updates(tau, size):
    Xs, _ = blobs(50, noise=2)
    counts = LocalKernels(Xs).shared_neighbourhoods(tau)
    np.testing.assert_array_equal(counts, local_kernels(Xs, size)[0])


def test_simple_mkkm_gradient_matches_finite_differences():
    Xs, _ = blobs(50, dims=(8, 6, 2), noise=2)
    M, L = local_kernels(Xs, 20)
    gamma = np.array([0.5, 0.3, 0.2])
    traces = LocalKernels(Xs).evaluate(gamma, M, 3)[1]
    J = [[top(np.tensordot(g**2, L, 1))[0] for g in gamma + h * np.eye(3)] for h in (1e-6, -1e-6)]
    np.testing.assert_allclose(2 * gamma * traces, np.subtract(*J) / 2e-6, rtol=1e-5)


def test_simple_mkkm_descends_to_the_minimum():
    Xs, _ = blobs(50, dims=(20, 2), noise=3)
    L = local_kernels(Xs, 20)[1]
    best = minimize_scalar(lambda g: top(g**2 * L[0] + (1 - g) ** 2 * L[1])[0], bounds=(0, 1))
    H, gamma, objective = LocalKernels(Xs).solve(0.4, 3)
    assert np.diff(objective).max() < 0
    np.testing.assert_allclose(gamma, [best.x, 1 - best.x], atol=1e-3)
    expected = top(np.tensordot(gamma**2, L, 1))[1]
    np.testing.assert_allclose(H @ H.T, expected @ expected.T, atol=1e-8)


def test_identical_kernels_get_equal_weights():
    X = blobs(40, noise=2)[0][0]
    np.testing.assert_allclose(LocalKernels([X] * 3).solve(0.4, 3).weights, 1 / 3)


def noisy_partitions(count, seed):
    rng = np.random.default_rng(seed)
    return [
        np.where(rng.random(40) < 0.3, rng.integers(3, size=40), np.arange(40) % 3)
        for _ in range(count)
    ]


def projector(labels):
    same = labels[:, None] == labels
    return same / same.sum(axis=1)


def blended(candidates, singles):
    alpha = rmvc.candidate_weights(candidates, singles)
    Z = rmvc.blend(candidates, alpha, 3)
    return alpha, Z @ Z.T


def test_overlap_from_counts_equals_the_dense_product():
    a, b = noisy_partitions(2, 0)
    assert rmvc.overlap(a, 7 - 2 * b) == pytest.approx(np.vdot(projector(a), projector(b)))
    assert rmvc.overlap(a % 2, a % 2) == pytest.approx(2)


@pytest.mark.parametrize("seed", range(4))
def test_rmvc_weights_solve_the_max_min_problem(seed):
    candidates, singles = noisy_partitions(5, seed), noisy_partitions(3, 10 + seed)
    alpha, A = blended(candidates, singles)
    P = np.array([projector(labels) for labels in candidates])
    np.testing.assert_allclose(A, np.tensordot(alpha, P, 1), atol=1e-12)
    np.testing.assert_allclose(A.sum(axis=1), 1)
    gains = np.array(
        [min(np.sum((projector(s) - p) ** 2) for s in singles) - np.sum((A - p) ** 2) for p in P]
    )
    np.testing.assert_allclose(gains[alpha > 1e-6], gains.min(), atol=1e-5)
    np.testing.assert_allclose(blended(candidates + candidates[:2], singles)[1], A, atol=1e-5)


def test_rmvc_returns_the_nearest_view_if_it_is_a_candidate():
    candidates = noisy_partitions(4, 0)
    A = blended(candidates, candidates[:1])[1]
    np.testing.assert_allclose(A, projector(candidates[0]), atol=1e-5)


def test_rounding_follows_the_dense_updates():
    Z = rmvc.blend(noisy_partitions(4, 0), np.full(4, 0.25), 3)
    A = Z @ Z.T
    one_hot, errors = rmvc.rotate(top(A)[1])
    assert np.diff(errors).max() <= 1e-12
    Q = (one_hot + 0.2) / np.linalg.norm(one_hot + 0.2, axis=0)
    for _ in range(200):
        Q *= np.sqrt((A @ Q + 2.2e-16) / (Q @ Q.T @ A @ Q + 2.2e-16))
        Q /= np.linalg.norm(Q, axis=0)
    np.testing.assert_allclose(rmvc.refine(Z, one_hot), Q, atol=1e-8)


def test_rmvc_keeps_many_clusters_apart():
    Xs, truth = blobs(120, n_clusters=10, noise=0.1)
    assert accuracy(truth, rmvc.RMVC(10, 0, taus=[0.1, 0.3]).fit_predict(Xs)) == 1
