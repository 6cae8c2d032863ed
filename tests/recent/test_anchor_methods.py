import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.linalg import polar as polar_decomposition
from scipy.optimize import brentq
from scipy.stats import ortho_group

from mvbench import Unsuitable
from mvbench.toolkit import presence
from mvbench_baselines import imvc_cbg, simvc_sa
from mvbench_baselines.imvc_cbg import IMVCCBG
from mvbench_baselines.shared.anchors import onto_simplex, unit_views
from mvbench_baselines.simvc_sa import SIMVCSA
from toy_data import blobs


def polar(M):
    return polar_decomposition(M)[0]


def projected(Y):
    def one(y):
        shift = brentq(lambda t: (y - t).clip(0).sum() - 1, y.max() - 2, y.max(), xtol=1e-14)
        return (y - shift).clip(0)

    return np.array([one(y) for y in Y])


def data(dims):
    """The views as the solvers take them, and as the descriptions do: unit rows, or zero."""
    Xs = [X.astype(float) for X in blobs(25, dims, missing=0.5, noise=1)[0]]
    zeroed = [np.nan_to_num(X / np.linalg.norm(X, axis=1, keepdims=True)) for X in Xs]
    return unit_views(Xs), zeroed, presence(Xs).T[:, :, None]


@given(arrays(float, (3, 5), elements=st.floats(-50, 50)))
def test_the_projection_equals_a_search_for_the_shift(Y):
    np.testing.assert_allclose(onto_simplex(Y), projected(Y), atol=1e-9)


@pytest.mark.parametrize(("m", "dims"), [(3, (8, 6, 5)), (6, (8, 2, 5))])
def test_imvc_cbg_takes_the_described_steps(m, dims):
    views, X, r = data(dims)
    Z, A, a = np.random.default_rng(0).dirichlet(np.ones(m), 25), np.eye(3, m), np.ones(3) / 3
    solution, objectives = imvc_cbg.solve(views, Z, A, 0.1, 4, 0), []
    for _ in range(4):
        W = [polar(X[v].T @ Z @ A.T) for v in range(3)]
        A = polar(sum(a[v] ** 2 * W[v].T @ X[v].T @ Z for v in range(3)))
        targets = sum(a[v] ** 2 * X[v] @ W[v] @ A for v in range(3))
        Z = projected(targets / (sum(a[v] ** 2 * r[v] for v in range(3)) + 0.1))
        e = np.array([(r[v] * (X[v] - Z @ A.T @ W[v].T) ** 2).sum() for v in range(3)])
        a = e**-0.5 / (e**-0.5).sum()
        objectives.append(a**2 @ e + 0.1 * (Z**2).sum())
    np.testing.assert_allclose(solution.Z, Z, atol=1e-8)
    np.testing.assert_allclose(solution.objectives, objectives)


@pytest.mark.parametrize("dims", [(8, 6, 5), (8, 2, 5)])
def test_simvc_sa_takes_the_described_step(dims):
    views, X, r = data(dims)
    # From its own fifth iterate: the start has rank 1, and a polar factor of that is arbitrary.
    before, after = (simvc_sa.solve(views, 3, 1, 0.01, n) for n in (5, 6))
    g, Z, P = before.weights, before.Z, before.P
    A = [polar(X[v].T @ Z[v]) for v in range(3)]
    F = polar(sum(Z[v] @ P[v].T for v in range(3)))
    Z = [
        projected((g[v] ** 2 * X[v] @ A[v] + F @ P[v]) / (g[v] ** 2 * r[v] + 1.01))
        for v in range(3)
    ]
    P = [polar(F.T @ each) for each in Z]
    e = np.array([(r[v] * (X[v] - Z[v] @ A[v].T) ** 2).sum() for v in range(3)])
    g = 1 / e / (1 / e).sum()
    penalties = [((Z[v] @ P[v].T - F) ** 2).sum() + 0.01 * (Z[v] ** 2).sum() for v in range(3)]
    np.testing.assert_allclose(after.Z, Z, atol=1e-8)
    np.testing.assert_allclose(after.F, F, atol=1e-8)
    assert after.objectives[-1] == pytest.approx(g**2 @ e + sum(penalties))


def test_simvc_sa_never_raises_its_objective_if_views_are_wide_enough():
    solution = simvc_sa.solve(data((8, 6, 5))[0], 3, 1, 0.01, 101)
    assert len(solution.objectives) >= 10
    assert np.diff(solution.objectives).max() < 1e-9
    np.testing.assert_allclose(solution.F.T @ solution.F, np.eye(3), atol=1e-9)


def test_imvc_cbg_embeds_by_singular_vectors_and_a_large_lam_spreads_the_graph():
    Xs, _ = blobs(30, missing=0.4, noise=1)
    model = IMVCCBG(3, 0, anchors_per_cluster=2).fit(Xs)
    left = np.linalg.svd(model.solution_.Z)[0][:, :3]
    np.testing.assert_allclose(abs(model.transform(Xs)), abs(left), atol=1e-8)
    np.testing.assert_allclose(IMVCCBG(3, 0, lam=1e6).fit(Xs).solution_.Z, 1 / 3, atol=1e-5)


@pytest.mark.parametrize("method", [IMVCCBG, SIMVCSA])
def test_with_the_releases_scaling_the_length_of_a_row_does_not_matter(method):
    Xs, _ = blobs(30, (8, 6), missing=0.4, noise=1)
    lengths = 2.0 ** np.random.default_rng(0).integers(-5, 5, (30, 1))
    changed = [X * lengths for X in Xs]
    if method is IMVCCBG:
        changed[0] = changed[0] @ ortho_group.rvs(8, random_state=0)
    first, second = (method(3, 0, scaling="none").fit(each) for each in (Xs, changed))
    np.testing.assert_allclose(first.curves_["objective"], second.curves_["objective"], rtol=1e-5)


@pytest.mark.parametrize("method", [IMVCCBG, SIMVCSA])
def test_a_constant_view_is_left_out_and_too_many_anchors_are_refused(method):
    Xs, _ = blobs(30, missing=0.4, noise=1)
    with_constant = method(3, 0).fit([*Xs, np.ones((30, 4))])
    assert with_constant.curves_ == method(3, 0).fit(Xs).curves_
    with pytest.raises(Unsuitable, match="each of 33 anchors"):
        method(3, anchors_per_cluster=11).fit(Xs)
