from itertools import permutations
from math import ceil
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist

from mvbench_baselines import comic
from mvbench_baselines.comic import COMIC, Connections, View, read_out
from toy_data import accuracy, blobs


def lap(R):
    return np.diag(R.sum(axis=1)) - R


class DenseView:
    """The same view with n x n matrices."""

    def __init__(self, X, k):
        n, d = X.shape
        self.Z = self.X = X / np.linalg.norm(X.astype(float), axis=1, keepdims=True)
        cosine = cdist(X, X, "cosine")
        chosen = np.zeros((n, n), dtype=bool)
        np.put_along_axis(chosen, cosine.argsort(axis=1)[:, 1 : k + 1], True, axis=1)
        forest = minimum_spanning_tree(cosine * chosen).toarray() > 0
        edges = (chosen & chosen.T) | forest | forest.T
        degrees = edges.sum(axis=1)
        self.w = edges * degrees.mean() / np.sqrt(np.outer(degrees, degrees))
        lengths = np.sqrt(self.gaps()[np.triu(edges)] + 1e-5 * d)
        lengths = np.sort(np.where(lengths < 0.01 * np.sqrt(d), lengths.max(), lengths))
        self.mu, self.eps = lengths[-1] ** 2, lengths[: ceil(0.9 * len(lengths))].mean()
        self.S = edges.astype(float)
        self.renew_lam()

    def gaps(self):
        return cdist(self.Z, self.Z, "sqeuclidean")

    def renew_lam(self):
        self.lam = np.linalg.norm(self.X, 2) / np.linalg.eigvalsh(lap(self.w * self.S**2))[-1]

    def sweep(self, others):
        self.S = (self.mu + sum(others)) / (self.mu + len(others) + self.lam * self.w * self.gaps())
        system = np.eye(len(self.X)) + self.lam * lap(self.w * self.S**2)
        self.Z = np.linalg.solve(system, self.X)
        self.renew_lam()

    def value(self):
        n = len(self.X)
        pulls = np.sum(self.w * self.S**2 * self.gaps() + self.mu * (self.S - 1) ** 2)
        return np.sum((self.X - self.Z) ** 2) / (2 * n) + self.lam * pulls / (2 * n**2)


@pytest.mark.parametrize("dims", [(8,), (8, 3, 5)])
def test_the_sparse_route_equals_the_dense_one(dims, monkeypatch):
    monkeypatch.setattr(comic, "_BLOCK", 16)
    Xs, _ = blobs(40, dims, noise=1)
    model = Connections([View(X, 4, 0.9) for X in Xs])
    dense = [DenseView(X, 4) for X in Xs]
    for _ in range(6):
        disagreement = sum(np.sum((u.S - v.S) ** 2) for u, v in permutations(dense, 2))
        value = np.mean([view.value() for view in dense]) + disagreement / (4 * 40**2)
        assert model.objective() == pytest.approx(value)
        model.sweep()
        previous = [view.S for view in dense]
        for v, (view, expected) in enumerate(zip(model.views, dense, strict=True)):
            expected.sweep(previous[:v] + previous[v + 1 :])
            np.testing.assert_allclose(view.Z, expected.Z, atol=1e-9)
            np.testing.assert_allclose(view.Z.mean(axis=0), view.X.mean(axis=0), atol=1e-12)
            assert (view.X.min(axis=0) <= view.Z).all()
            assert (view.X.max(axis=0) >= view.Z).all()
            assert view.eps == pytest.approx(expected.eps)
        assert 0 <= model.S.min() <= model.S.max() <= 1 + 1e-12

    votes = sum(view.gaps() <= view.eps**2 for view in dense)
    count, labels = connected_components(2 * votes >= len(dims))
    assert 1 < count < 40
    np.testing.assert_array_equal(read_out(model.views, "paper"), labels)


def test_the_two_rules_differ_in_threshold_and_quorum():
    views = [
        SimpleNamespace(Z=np.array(points)[:, None], eps=0.5)
        for points in ([0, 0.2, 0.6, 5, 5.1], [0, 0.2, 0.6, 5, 9])
    ]
    assert read_out(views, "code").tolist() == [0, 0, 1, 2, 3]
    assert read_out(views, "paper").tolist() == [0, 0, 0, 1, 1]


def test_a_view_that_joins_every_pair_has_no_vote_unless_all_do():
    telling, blind = (
        SimpleNamespace(Z=np.array(points)[:, None], eps=0.5)
        for points in ([0, 0.1, 5, 5.1], [0, 0.1, 0.1, 0.2])
    )
    assert read_out([telling, blind], "paper", 1).tolist() == [0, 0, 0, 0]
    assert read_out([telling, blind], "paper", 0.9).tolist() == [0, 0, 1, 1]
    assert read_out([blind, blind], "code", 0.9).tolist() == [0, 0, 0, 0]


def test_view_order_sample_length_seed_and_n_clusters_do_not_matter():
    Xs, _ = blobs(45, (8, 6, 5), noise=1)
    lengths = np.random.default_rng(0).uniform(0.1, 10, size=(45, 1))
    unscaled = {"scaling": "none", "centre": False, "max_iter": 10}
    first = COMIC(3, 0, **unscaled).fit(Xs)
    second = COMIC(9, 1, **unscaled).fit([lengths * X for X in Xs[::-1]])
    assert 1 < first.n_clusters_ < 45
    np.testing.assert_array_equal(first.labels_, second.labels_)


def test_it_finds_the_number_of_tight_clusters_by_the_papers_rule():
    Xs, truth = blobs(60)
    model = COMIC(rule="paper", max_iter=20).fit(Xs)
    assert model.n_clusters_ == 3
    assert accuracy(truth, model.labels_) == 1


def test_it_stops_at_the_first_settled_sweep_that_is_allowed():
    Xs, _ = blobs(20, (8,))
    changes = np.abs(np.diff(COMIC(min_iter=2).fit(Xs).curves_["objective"]))
    assert changes[-1] < 1e-8 <= changes[:-1].min()
    assert len(COMIC().fit(Xs).curves_["objective"]) == 100
