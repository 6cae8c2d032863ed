import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mvbench import InputError, Unsuitable
from mvbench_baselines.bmvc import (
    BMVC,
    Hasher,
    anchor_features,
    balanced_centroids,
    cluster_codes,
    nearest_centroids,
    view_weights,
)
from toy_data import blobs


def bits(*shape, seed=0):
    return np.random.default_rng(seed).choice([-1.0, 1.0], size=shape)


def test_anchor_features_are_centred_gaussians():
    X, anchors = blobs(30)[0][0], np.array([3, 7, 20])
    distances = cdist(X, X[anchors])
    F = np.exp(-(distances**2) / (2 * (2 * distances.min(axis=1).mean()) ** 2))
    np.testing.assert_allclose(anchor_features(X, anchors), F - F.mean(axis=0), atol=1e-6)


def test_the_factorised_regression_equals_the_inverse():
    F, B = np.random.default_rng(0).normal(size=(30, 5)), bits(30, 4)
    hasher = Hasher(F, beta=2, gamma=0.3)
    hasher.regress(B)
    U = np.linalg.inv(0.7 * F.T @ F + 2 * np.eye(5)) @ F.T @ B
    np.testing.assert_allclose(hasher.U, U)
    assert hasher.cost(B) == pytest.approx(B.size - np.sum(B * (F @ U)))  # h_v at its minimum


def test_samples_go_to_the_nearest_centroid_by_hamming_distance():
    B, C = bits(50, 8), bits(4, 8, seed=1)
    np.testing.assert_array_equal(nearest_centroids(B, C), cdist(B, C, "hamming").argmin(axis=1))


def test_centroids_are_majority_votes():
    B, labels = bits(27, 128), np.arange(27) % 3
    votes = [np.median(B[labels == k], axis=0) for k in range(3)]
    np.testing.assert_array_equal(balanced_centroids(B, labels, 3), votes)


def test_a_tied_bit_goes_to_the_rarer_sign():
    B = np.ones((2, 32))
    B[0, 0] = -1
    assert balanced_centroids(B, np.zeros(2), 1).tolist() == [[-1] + 31 * [1]]


def test_ending_early_equals_ten_rounds():
    B, start = bits(60, 16), np.arange(60) % 4
    labels = start
    for _ in range(10):
        C = balanced_centroids(B, labels, 4)
        labels = nearest_centroids(B, C)
    np.testing.assert_equal(cluster_codes(B, start, 4), (C, labels))


def test_view_weights_follow_the_costs_and_survive_a_negative_one():
    np.testing.assert_allclose(view_weights(np.array([1.0, 16]), 5), [2 / 3, 1 / 3])
    with pytest.warns(RuntimeWarning, match="not positive"):
        assert view_weights(np.array([-1.0, 16]), 5)[0] > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_the_objective_never_rises(seed):
    model = BMVC(3, seed, n_anchors=20, lam=1e-3).fit(blobs(200, (8, 6, 5), noise=2)[0])
    curve = model.curves_["objective"]
    assert (np.diff(curve) <= 1e-9).all()
    assert curve[-1] < curve[0]
    assert set(model.codes_.ravel()) == {-1, 1}
    assert model.view_weights_.min() > 0
    assert model.view_weights_.sum() == pytest.approx(1)


@pytest.mark.parametrize(("n_samples", "n_bits"), [(8, 4), (50, 6), (500, 20), (3500, 128)])
def test_codes_shorten_with_the_anchors_on_small_data(n_samples, n_bits):
    model = BMVC(3, 0, max_iter=1).fit(blobs(n_samples)[0])
    assert model.codes_.shape == (n_samples, n_bits)


def test_too_many_anchor_features_are_refused():
    with pytest.raises(Unsuitable, match="GB of memory"):
        BMVC(2).fit([np.ones((200_000, 1))] * 2)


def test_a_constant_first_view_does_not_decide_the_start():
    Xs, constant = blobs(300)[0], np.ones((300, 3))
    first, last = (BMVC(3, 0).fit_predict(views) for views in ([constant, *Xs], [*Xs, constant]))
    assert len(set(first)) > 1
    np.testing.assert_array_equal(first, last)


def test_an_infinite_weight_is_refused():
    with pytest.raises(InputError, match="lam must be a number"):
        BMVC(lam=np.inf).check_params()
