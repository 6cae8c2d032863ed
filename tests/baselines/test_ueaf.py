import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

from mvbench_baselines.ueaf import (
    UEAF,
    Alignment,
    Lambdas,
    feature_laplacian,
    project_off_diagonal,
)
from toy_data import blobs

K, R = 3, 3.0
A, B, C = 0.3, 2.0, 0.05  # large enough for every term to count


def lap(S):
    S = (S + S.T) / 2
    return np.diag(S.sum(axis=1)) - S


def gaps(Z):
    return cdist(Z, Z, "sqeuclidean")


def projected(T):
    S = np.zeros_like(T)
    for i, others in enumerate(~np.eye(len(T), dtype=bool)):
        row = T[i, others] - T[i, others].max()
        shift = brentq(lambda s, row=row: np.maximum(row + s, 0).sum() - 1, 0, 2, xtol=1e-15)
        S[i, others] = np.maximum(row + shift, 0)
    return S


def start(n_samples):
    Xs, _ = blobs(n_samples, (12, 9), missing=0.4, noise=1)
    graphs = [feature_laplacian(X, 3) for X in Xs]
    return Xs, Alignment(Xs, graphs, K, Lambdas(A, B, C), R, np.random.RandomState(0))


def costs(model, released=False):
    return np.array(
        [
            np.sum((Y - model.Z @ basis.T) ** 2)
            + A * np.trace(Y[absent] @ L.toarray() @ Y[absent].T)
            + (A * absent.sum() if released else 1) * B / 2 * np.sum(model.S**2 * gaps(model.Z))
            for Y, basis, L, absent in zip(
                model.Y, model.B, model.graphs, model.absent, strict=True
            )
        ]
    )


def objective(model, released=False):
    return model.w**R @ costs(model, released) + C * np.trace(model.F.T @ lap(model.S) @ model.F)


@pytest.mark.parametrize("n_samples", [40, 320])  # the larger takes the iterative eigensolver
def test_each_step_equals_its_dense_formula(n_samples):
    Xs, model = start(n_samples)
    for _ in range(2):
        rho = np.sum(model.w**R)
        target = sum(
            w**R * Y @ basis for w, Y, basis in zip(model.w, model.Y, model.B, strict=True)
        )
        Z = np.linalg.solve(np.eye(n_samples) + B * lap(model.S**2), target / rho)
        model.update_embedding()
        np.testing.assert_allclose(model.Z, Z, atol=1e-8)

        model.update_graph()
        T = -C * gaps(model.F) / (2 * B * rho * np.maximum(gaps(model.Z), 1e-10))
        np.testing.assert_allclose(model.S, projected(T), atol=1e-10)

        model.update_indicator()
        L = lap(model.S)
        assert np.trace(model.F.T @ L @ model.F) == pytest.approx(np.linalg.eigvalsh(L)[:K].sum())

        model.update_views()
        for X, Y, basis, L, absent in zip(
            Xs, model.Y, model.B, model.graphs, model.absent, strict=True
        ):
            np.testing.assert_allclose(basis.T @ basis, np.eye(K), atol=1e-10)
            inverse = np.linalg.inv(np.eye(len(basis)) + A * L.toarray())
            np.testing.assert_allclose(Y[absent], model.Z[absent] @ basis.T @ inverse, atol=1e-8)
            unit = X / np.linalg.norm(X, axis=1, keepdims=True)
            np.testing.assert_allclose(Y[~absent], unit[~absent], atol=1e-6)

        assert model.update_weights() == pytest.approx(objective(model, released=True))
        weights = costs(model, released=True) ** (1 / (1 - R))
        np.testing.assert_allclose(model.w, weights / weights.sum())


def test_the_exact_steps_never_raise_the_objective():
    _, model = start(40)
    model.update_embedding()
    for _ in range(4):
        model.update_graph()
        for step in (model.update_indicator, model.update_views, model.update_embedding):
            before = objective(model)
            step()
            assert objective(model) <= before + 1e-10


@pytest.mark.parametrize("scale", [0, 1e-3, 1, 1e20])
def test_projection_by_shift_and_by_sort(scale):
    S = -scale * np.random.default_rng(0).uniform(size=(12, 12))
    expected = projected(S)
    project_off_diagonal(S)
    np.testing.assert_allclose(S, expected, atol=1e-12)
    np.testing.assert_allclose(S.sum(axis=1), 1)


def test_the_feature_graph_joins_columns_that_either_end_chose():
    X = np.array([[0.0, 1, 3, 10], [np.nan] * 4])
    path = np.eye(4, k=1) + np.eye(4, k=-1)
    np.testing.assert_array_equal(feature_laplacian(X, 1).toarray(), lap(path))


def test_the_grid_offers_each_settings_own_labels_and_changes_nothing_else():
    Xs, _ = blobs(40, missing=0.4, noise=3)
    plain, searched = UEAF(3, 0).fit(Xs), UEAF(3, 0, grid=True).fit(Xs)
    assert not plain.alternatives_
    assert len(searched.alternatives_) == 3
    np.testing.assert_array_equal(searched.labels_, plain.labels_)
    np.testing.assert_array_equal(
        searched.alternatives_["lam1=1e-05, lam2=10, lam3=1e-05"],
        UEAF(3, 0, lam1=1e-5, lam2=10).fit_predict(Xs),
    )
