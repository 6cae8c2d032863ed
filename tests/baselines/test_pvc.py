import numpy as np
import pytest

from mvbench.toolkit import presence
from mvbench_baselines import pvc
from mvbench_baselines.pvc import PVC, Factorisation, minimise_nonnegative
from toy_data import blobs


def greedy_descent(Q, c):
    """The authors' solver, for one row."""
    w = np.zeros(len(c))
    while True:
        gradient = 2 * (Q @ w - c)
        steps = np.maximum(-w, -gradient / (2 * Q.diagonal()))
        gains = -gradient * steps - Q.diagonal() * steps**2
        if gains.max() <= 1e-16:
            return w
        w[gains.argmax()] += steps[gains.argmax()]


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    Xs = [np.abs(X) for X in blobs(30, (8, 6, 5), missing=0.5)[0]]
    bases = [rng.uniform(size=(3, X.shape[1])) for X in Xs]
    return Xs, Factorisation(Xs, rng.uniform(size=(30, 3)), bases, lam=0.5)


def residuals(Xs, model):
    return [np.nan_to_num(model.codes @ B - X) for X, B in zip(Xs, model.bases, strict=True)]


def penalties(Xs):
    return 0.5 * (presence(Xs) @ [8, 6, 5])[:, None] / 3


def test_the_solver_agrees_with_greedy_coordinate_descent():
    rng = np.random.default_rng(0)
    A, linear = rng.uniform(size=(20, 4)), rng.normal(size=(10, 4))
    found = minimise_nonnegative(A.T @ A, linear, np.ones((10, 4)))
    np.testing.assert_allclose(found, [greedy_descent(A.T @ A, c) for c in linear], atol=1e-6)


def test_an_unused_factor_stays_where_it_was():
    found = minimise_nonnegative(np.diag([2.0, 0]), np.array([[4.0, 0]]), np.array([[9.0, 5]]))
    np.testing.assert_allclose(found, [[2, 5]])


def test_every_step_lowers_the_objective_as_written(problem):
    Xs, model = problem
    complete = presence(Xs).all(axis=1)
    steps = [
        lambda: model.solve_codes(~complete),
        model.solve_bases,
        lambda: model.solve_codes(complete),
    ]
    values = [model.objective()]
    for step in 3 * steps:
        step()
        errors = sum(np.sum(R**2) for R in residuals(Xs, model))
        values.append(errors + np.sum(penalties(Xs) * model.codes))
        assert model.objective() == pytest.approx(values[-1])
    assert (np.diff(values) < 0).all()


def assert_optimal(values, gradient):
    assert values.min() >= 0
    assert gradient.min() > -1e-5
    assert np.abs(gradient[values > 0]).max() < 1e-5


def test_each_solve_meets_the_optimality_conditions(problem):
    Xs, model = problem
    model.solve_codes(np.ones(30, dtype=bool))
    pulls = sum(R @ B.T for R, B in zip(residuals(Xs, model), model.bases, strict=True))
    assert_optimal(model.codes, 2 * pulls + penalties(Xs))
    model.solve_bases()
    for R, B in zip(residuals(Xs, model), model.bases, strict=True):
        assert_optimal(B, 2 * model.codes.T @ R)


def test_negative_features_are_shifted_to_start_at_zero():
    Xs, _ = blobs(40, missing=0.3)
    shifted = [X - np.minimum(np.nanmin(X, axis=0), 0) for X in Xs]
    model = PVC(3, 0, scaling="none")
    np.testing.assert_allclose(model.fit(Xs).embedding_, model.fit(shifted).embedding_)


def test_the_start_of_lowest_objective_goes_on():
    Xs, _ = blobs(40, n_clusters=5, noise=1)
    # The first starts of a seed are the same however many follow.
    ends = [PVC(5, 0, n_init=n, max_iter=2).fit(Xs).curves_["objective"][0] for n in (1, 20)]
    assert ends[1] < ends[0]


def test_the_solver_gives_the_same_from_any_support_and_in_blocks(monkeypatch):
    monkeypatch.setattr(pvc, "_ENTRIES_AT_ONCE", 50)
    rng = np.random.default_rng(0)
    A, linear = rng.uniform(size=(20, 4)), rng.normal(size=(10, 4))
    found = minimise_nonnegative(A.T @ A, linear, np.ones((10, 4)))
    for start in (found, np.zeros((10, 4)), rng.integers(2, size=(10, 4))):
        np.testing.assert_allclose(minimise_nonnegative(A.T @ A, linear, start), found, atol=1e-8)
