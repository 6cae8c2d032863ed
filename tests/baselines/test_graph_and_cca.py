import tracemalloc

import numpy as np
import pytest
from scipy import linalg
from scipy.spatial.distance import cdist

from mvbench import Unsuitable
from mvbench._toolkit.graphs import spectral_embedding, with_background
from mvbench.toolkit import unit_rows
from mvbench_baselines import graph
from mvbench_baselines.cca import MultisetCCA
from mvbench_baselines.graph import FusedGraph
from mvbench_baselines.spectral import ConcatSpectral
from toy_data import accuracy, blobs


def unlinked():
    Xs, truth = blobs(120, n_clusters=2)
    Xs[0][:60], Xs[1][60:] = np.nan, np.nan
    return Xs, truth


def test_graph_weights_follow_exact_ranks():
    points = unit_rows(np.random.default_rng(0).normal(size=(40, 5)))
    ranks = cdist(points, points).argsort(axis=1).argsort(axis=1)
    directed = np.where((ranks >= 1) & (ranks <= 4), (5 - ranks) / 4, 0)
    found = graph.ranked_graph(graph.search(points, 5)).toarray()
    np.testing.assert_allclose(found, directed + directed.T)


def test_duplicates_and_padding_make_no_false_edge():
    found = np.array([[1, 0, 2], [0, 2, 3], [2, -1, -1], [3, -1, -1]])
    directed = np.array([[0, 1, 0.5, 0], [1, 0, 0.5, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
    np.testing.assert_array_equal(graph.ranked_graph(found).toarray(), directed + directed.T)


def test_sparse_embedding_equals_the_dense_normalised_cut():
    fused = FusedGraph(3, 0).fit(blobs(400, missing=0.3, noise=1.5)[0]).affinity_
    W = fused.toarray() + 0.02 * fused.toarray().mean()
    expected = np.linalg.eigh(W / np.sqrt(np.outer(W.sum(0), W.sum(0))))[1][:, -3:]
    found = spectral_embedding(with_background(fused), 3)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-6)


@pytest.mark.parametrize("method", [FusedGraph, ConcatSpectral])
def test_one_component_for_each_of_many_clusters(method):
    Xs, truth = blobs(600, n_clusters=20, noise=0.05)
    assert accuracy(truth, method(20, 0).fit_predict(Xs)) == 1


def test_more_components_than_clusters_splits_none():
    Xs, truth = blobs(400, n_clusters=8, noise=0.05)
    labels = FusedGraph(3, 0).fit_predict(Xs)
    assert len(set(labels)) == 3
    assert len(set(zip(truth, labels, strict=True))) == 8


@pytest.mark.parametrize("method", [FusedGraph, MultisetCCA])
def test_clusters_along_one_feature(method):
    truth = np.arange(90) % 3
    X = 10 * truth[:, None] + np.random.default_rng(0).normal(size=(90, 1))
    assert accuracy(truth, method(3, 0).fit_predict([X])) == 1


@pytest.mark.parametrize("method", [FusedGraph, MultisetCCA])
def test_units_do_not_matter(method):
    Xs, truth = blobs(missing=0.3)
    Xs[0] = np.column_stack([Xs[0], 1e6 * np.random.default_rng(0).random(150) + 0 * Xs[0][:, 0]])
    assert accuracy(truth, method(3, 0).fit_predict(Xs)) == 1


@pytest.mark.parametrize("method", [FusedGraph, MultisetCCA])
def test_no_sample_needs_to_be_complete(method):
    Xs, truth = blobs(dims=(8, 6, 7), missing=1.0)
    assert accuracy(truth, method(3, 0).fit_predict(Xs)) == 1


def test_graph_warns_of_views_that_share_no_sample():
    Xs, truth = unlinked()
    with pytest.warns(UserWarning, match="share no sample"):
        labels = FusedGraph(4, 0).fit_predict(Xs)
    assert accuracy(truth + 2 * (np.arange(120) < 60), labels) == 1


def test_large_data_is_clustered_without_a_square_array():
    n = 12_000
    Xs, truth = blobs(n, dims=(8,))
    tracemalloc.start()
    try:
        labels = FusedGraph(3, 0, n_init=1).fit_predict(Xs)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert accuracy(truth, labels) == 1
    assert peak < 8 * n**2 / 4


def test_search_by_cells_finds_nearly_all_true_neighbours():
    points = unit_rows(blobs(12_000, dims=(10,), n_clusters=10, noise=1)[0][0])
    exact = cdist(points[:200], points).argsort(axis=1)[:, :11]
    found = graph.search(points, 11)[:200]
    assert np.mean([np.isin(a, b) for a, b in zip(exact, found, strict=True)]) > 0.97


def test_cca_of_two_views_finds_the_canonical_correlations():
    Xs, _ = blobs(dims=(5, 4), noise=3)
    method = MultisetCCA(3, 0, ridge=0, n_directions=4).fit(Xs)
    angles = linalg.subspace_angles(*(X - X.mean(axis=0, dtype=float) for X in Xs))
    np.testing.assert_allclose(method.eigenvalues_ - 1, np.cos(angles)[::-1], atol=0.02)


def test_cca_solves_the_generalised_eigenproblem_on_shared_samples():
    Xs, _ = blobs(dims=(5, 4, 3), noise=2, missing=0.6)
    method = MultisetCCA(3, 0, scaling="standard").fit(Xs)
    X = np.hstack(Xs).astype(float)
    X = (X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0)
    C = np.nanmean(X[:, :, None] * X[:, None, :], axis=0)
    blocks = [np.cov(V[~np.isnan(V[:, 0])].T) for V in np.split(X, [5, 9], axis=1)]
    D = linalg.block_diag(*(b + 0.3 * b.diagonal().mean() * np.eye(len(b)) for b in blocks))
    values, vectors = linalg.eigh(C, D, subset_by_index=(6, 11))
    counts = sum(~np.isnan(V[:, :1]) for V in Xs)
    expected, found = np.nan_to_num(X) @ vectors * values**0.5 / counts, method.transform(Xs)
    np.testing.assert_allclose(method.eigenvalues_, values[::-1], atol=1e-4)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)


def test_cca_is_not_misled_by_two_views_that_share_one_sample():
    Xs, truth = blobs(300, dims=(30, 30, 30), noise=3)
    Xs[1][151:], Xs[2][:150] = np.nan, np.nan
    assert MultisetCCA(3, 0).fit(Xs).eigenvalues_[0] < 3  # no more than the number of views
    assert accuracy(truth, MultisetCCA(3, 0).fit_predict(Xs)) > 0.95


def test_cca_refuses_views_that_share_no_sample():
    with pytest.raises(Unsuitable, match="share no sample"):
        MultisetCCA(2, 0).fit(unlinked()[0])


def test_gaussian_spectral_is_the_dense_normalised_cut():
    Xs, _ = blobs(40, noise=2)
    X = np.hstack(Xs).astype(float)
    distances = cdist(*[(X - X.min(0)) / np.ptp(X, axis=0)] * 2)
    W = np.exp(-0.5 * (distances / (distances.sum() / (40 * 39))) ** 2)
    expected = np.linalg.eigh(W / np.sqrt(np.outer(W.sum(0), W.sum(0))))[1][:, -3:]
    found = ConcatSpectral(3, 0, affinity="gaussian").fit(Xs).embedding_
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-6)
