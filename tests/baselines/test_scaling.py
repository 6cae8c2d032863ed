"""The rule behind scaling="auto"."""

import numpy as np
import pytest

from mvbench import Method, load_dataset
from mvbench.data.views import filled
from mvbench.methods.base import Scaler, is_sparse
from mvbench_baselines.kmeans import ConcatKMeans
from mvbench_baselines.shared.scaling import centre_dense
from mvbench_dsimvc import DSIMVC
from small_settings import DSIMVC as SMALL_DSIMVC
from toy_data import accuracy, blobs


def documents(n=120, words=300):
    """Word counts on three topics, in documents of very different lengths."""
    rng = np.random.default_rng(0)
    topics = np.arange(n) % 3
    rates = rng.dirichlet(np.full(words, 0.03), size=3)
    lengths = 20 * 30 ** rng.uniform(size=(n, 1))
    return rng.poisson(lengths * rates[topics]).astype(np.float32), topics


def auto(X):
    return Scaler.fit(X, "auto")(X)


def test_a_dense_view_and_an_image_get_minmax():
    for X in (*load_dataset("digit").Xs, documents()[0].reshape(-1, 1, 15, 20)):
        np.testing.assert_array_equal(auto(X), Scaler.fit(X, "minmax")(X))


@pytest.mark.parametrize("unit", [1, 1e30, 1e-30])
def test_sparse_rows_get_unit_length_and_empty_or_absent_ones_stay(unit):
    X = np.zeros((4, 10), np.float32)
    X[0, :2], X[1, 5], X[3] = (3 * unit, -4 * unit), 7 * unit, np.nan
    expected = np.zeros((4, 10), np.float32)
    expected[0, :2], expected[1, 5], expected[3] = (0.6, -0.8), 1, np.nan
    np.testing.assert_allclose(Scaler.fit(X[:3], "auto")(X), expected, rtol=1e-6, strict=True)


def test_sparse_means_under_a_quarter():
    assert [is_sparse(np.eye(width)) for width in (4, 5)] == [False, True]
    assert not is_sparse(np.zeros((3, 8)))


@pytest.mark.parametrize("fill", ["mean", "zero"])
def test_filled_rows_do_not_change_the_kind_of_a_view(fill):
    counts, dense = documents()[0] + np.eye(120, 300), blobs(120)[0][0]
    counts[:50], dense[20:] = np.nan, np.nan
    assert list(map(is_sparse, filled([counts, dense], fill, np.arange(120)))) == [True, False]


def test_a_measurement_among_counts_does_not_swamp_them():
    counts, topics = documents()
    income = np.random.default_rng(1).uniform(1e4, 1e5, size=(len(counts), 1))
    assert accuracy(topics, ConcatKMeans(3, 0).fit_predict([np.hstack([counts, income])])) == 1


def test_documents_cluster_by_topic_where_minmax_clusters_them_by_length():
    counts, topics = documents()
    model = ConcatKMeans(3, 0).fit([counts])
    assert accuracy(topics, model.labels_) == 1
    assert accuracy(topics, ConcatKMeans(3, 0, scaling="minmax").fit_predict([counts])) < 0.7
    # New rows follow the rule that was fitted, however dense they are.
    merged = np.array([counts[topics == topic].sum(axis=0) + 1 for topic in range(3)])
    np.testing.assert_array_equal(model.predict([merged]), model.labels_[:3])


def test_only_dense_views_are_centred_and_on_their_observed_rows():
    dense, sparse = np.array([[1.0, 2], [3, 6], [np.nan, np.nan]]), np.eye(3, 8)
    found = centre_dense([dense, sparse, np.full((3, 2), np.nan)])
    np.testing.assert_array_equal(found[0], [[-1, -2], [1, 2], [np.nan, np.nan]])
    np.testing.assert_array_equal(found[1], sparse)


def test_a_subclass_that_names_no_scaling_gets_its_data_unchanged():
    class Stranger(Method):
        n_clusters = 3

        def fit(self, Xs):
            return self.prepare(Xs)

    counts = documents()[0]
    np.testing.assert_array_equal(Stranger().fit([counts])[0], counts)


def test_dsimvc_does_not_clip_standardised_features_to_the_unit_range():
    Xs, _ = blobs(30)
    model = DSIMVC(3, 0, scaling="standard", **SMALL_DSIMVC).fit(Xs)
    below_the_mean = [X.mean(axis=0) - np.outer([0.2, 0.8], X.std(axis=0)) for X in Xs]
    assert not np.allclose(*model.transform(below_the_mean), atol=1e-4)
