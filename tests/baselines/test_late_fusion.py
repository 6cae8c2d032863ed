"""The four late-fusion methods against their updates written out with one-hot matrices."""

import numpy as np
import pytest
from scipy import linalg

from mvbench_baselines import ee_r_imvc, mvc_lfa, op_lfmvc, os_lf_imvc
from mvbench_baselines.shared.kernels import view_kernel
from mvbench_baselines.shared.late_fusion import base_partitions, first_directions
from toy_data import accuracy, blobs

N, K, V = 90, 3, 3
EYE = np.eye(K)


def polar(B):
    return linalg.polar(B)[0]


def partitions(missing):
    return base_partitions(blobs(N, dims=(8, 6, 5), missing=missing, noise=3)[0], K)


def fused(H, W, w):
    return sum(w[v] * H[v] @ W[v] for v in range(V))


def weights(H, W, target):
    q = np.array([max(np.trace(target.T @ H[v] @ W[v]), 0) for v in range(V)])
    return q / np.linalg.norm(q)


def assert_rises(values):
    assert np.diff(values).min() > -1e-9


def assert_orthonormal(*matrices):
    for Q in matrices:
        np.testing.assert_allclose(Q.T @ Q, EYE, atol=1e-9)


def test_base_partitions_span_the_top_of_each_kernel_and_of_their_padded_sum():
    Xs, _ = blobs(N, missing=0.4, noise=2)
    found, padded = base_partitions(Xs, K), np.zeros((2, N, N))
    for X, G in zip(Xs, padded, strict=True):
        rows = ~np.isnan(X[:, 0])
        G[np.ix_(rows, rows)] = view_kernel(X[rows])
    for H, G in zip([*found.bases, found.prior], [*padded, padded.sum(0)], strict=True):
        expected = np.linalg.eigh(G)[1][:, -K:]
        np.testing.assert_allclose(H @ H.T, expected @ expected.T, atol=1e-9)


def test_a_kernel_of_low_rank_contributes_no_arbitrary_vectors():
    binary = (np.arange(400) % 2).astype(np.float32)[:, None]
    base = base_partitions([binary], K).bases[0]
    np.testing.assert_allclose(np.linalg.norm(base, axis=0), [1, 0, 0])


@pytest.mark.parametrize("prior_weight", [0, 1, 8])
def test_ee_r_imvc_follows_its_steps(prior_weight):
    start = partitions(0.5)
    found = ee_r_imvc.solve(start, prior_weight)
    H, prior = start.bases.copy(), prior_weight * start.prior
    W, w, steps = [EYE] * V, np.full(V, V**-0.5), []

    def note():
        steps.append(np.trace(consensus.T @ (fused(H, W, w) + prior)))

    for _ in found.objective:
        consensus = polar(fused(H, W, w) + prior)
        note()
        W = [polar(h.T @ consensus) for h in H]
        note()
        for v, m in enumerate(start.absent):
            H[v, m] = polar(consensus[m] @ W[v].T)
        note()
        w = weights(H, W, consensus)
        note()
    assert_rises(steps)
    assert steps[-1] <= K * (np.sqrt(2 * V) + prior_weight)
    np.testing.assert_allclose(found.objective, steps[3::4])
    np.testing.assert_allclose(found.consensus, consensus, atol=1e-8)
    np.testing.assert_array_equal(found.bases[~start.absent], start.bases[~start.absent])
    assert_orthonormal(found.consensus, *found.rotations, found.bases[0, start.absent[0]])


@pytest.mark.parametrize(("method", "missing"), [(ee_r_imvc, 0.5), (mvc_lfa, 0)])
def test_a_heavy_prior_becomes_the_consensus(method, missing):
    start = partitions(missing)
    np.testing.assert_allclose(method.solve(start, 1e8).consensus, start.prior, atol=1e-6)


def test_os_lf_imvc_follows_its_steps_with_an_svd_for_the_closed_form():
    start = partitions(0.7)
    C = first_directions(start.prior, 0)
    found = os_lf_imvc.solve(start, C, 2)
    H, prior = start.bases.copy(), 2 * start.prior
    W, w, steps = [EYE] * V, np.full(V, V**-0.5), []

    def note():
        steps.append(np.trace((Y @ C).T @ (fused(H, W, w) + prior)))

    for _ in found.objective:
        T = fused(H, W, w) + prior
        Y = EYE[(T @ C.T).argmax(axis=1)]
        note()
        C = polar(Y.T @ T)
        note()
        W = [polar(h.T @ Y @ C) for h in H]
        note()
        for v, m in enumerate(start.absent):
            H[v, m] = polar(Y[m] @ C @ W[v].T)
        note()
        w = weights(H, W, Y @ C)
        note()
    assert_rises(steps)
    np.testing.assert_allclose(found.objective, steps[4::5])
    np.testing.assert_array_equal(found.labels, Y.argmax(axis=1))
    np.testing.assert_allclose(found.bases, H, atol=1e-9)
    assert_orthonormal(found.directions, *found.rotations)


def test_closed_form_is_still_a_maximiser_when_a_cluster_is_lacking():
    Q, labels = polar(np.random.default_rng(0).normal(size=(K, K))), np.array([0, 2, 2, 0, 2])
    value = np.vdot(os_lf_imvc.impute(labels, Q), EYE[labels] @ Q)
    assert value == pytest.approx(np.linalg.norm(EYE[labels] @ Q, "nuc"))


def test_aligned_start_recovers_clusters_that_the_released_one_misses():
    scores = {"aligned": [], "released": []}
    for seed in range(6):
        Xs, truth = blobs(missing=0.3, seed=seed)
        for start, found in scores.items():
            found.append(accuracy(truth, os_lf_imvc.OSLFIMVC(K, 0, start=start).fit_predict(Xs)))
    assert min(scores["aligned"]) > 0.98 > min(scores["released"])


def test_op_lfmvc_on_cluster_sums_follows_its_steps():
    H, prior, _ = partitions(0)
    C = first_directions(prior, 0)
    found = op_lfmvc.solve(H, C)
    W, w, steps = [EYE] * V, np.full(V, V**-0.5), []

    def note():
        steps.append(np.trace(C.T @ Y.T @ fused(H, W, w)))

    for _ in found.objective:
        Y = EYE[(fused(H, W, w) @ C.T).argmax(axis=1)]
        note()
        C = polar(Y.T @ fused(H, W, w))
        note()
        w = weights(H, W, Y @ C)
        note()
        W = [polar(h.T @ Y @ C) for h in H]
        note()
    assert_rises(steps)
    assert steps[-1] <= np.sqrt(V) * np.sqrt(Y.sum(axis=0)).sum()
    assert steps[-1] == pytest.approx(w @ [np.linalg.norm(h.T @ Y, "nuc") for h in H])
    np.testing.assert_allclose(found.objective, steps[3::4])
    np.testing.assert_array_equal(found.labels, Y.argmax(axis=1))
    assert_orthonormal(found.directions, *found.rotations)


@pytest.mark.parametrize("running_sum", [False, True])
def test_mvc_lfa_in_the_span_equals_the_loop_on_all_rows(running_sum):
    start = partitions(0)
    found = mvc_lfa.solve(start, 0.5, running_sum)
    H, W, w, B, objective = start.bases, [EYE] * V, np.full(V, 1 / V), 0, []
    for _ in found.objective:
        B = running_sum * B + fused(H, W, w)
        consensus = polar(B + 0.5 * start.prior)
        W = [polar(h.T @ consensus) for h in H]
        a = np.array([np.linalg.norm(h.T @ consensus, "nuc") for h in H])
        w = a / np.linalg.norm(a)
        objective.append(np.linalg.norm(a) + 0.5 * np.vdot(consensus, start.prior))
    np.testing.assert_allclose(found.objective, objective)
    np.testing.assert_allclose(found.consensus, consensus, atol=1e-9)
    assert max(objective) <= K * (np.sqrt(V) + 0.5)
    assert_orthonormal(found.consensus, *found.rotations)
    if not running_sum:
        assert_rises(found.objective)
