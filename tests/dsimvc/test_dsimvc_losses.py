"""The vectorised losses against their formulas, summed term by term."""

import math
from itertools import combinations

import numpy as np
import pytest
import torch

from mvbench_dsimvc import DSIMVC
from mvbench_dsimvc.losses import balance_loss, cluster_loss, feature_losses, sample_losses
from mvbench_dsimvc.network import Learner
from toy_data import blobs


def pairs(outputs):
    views = list(outputs.detach().numpy())
    return list(combinations(views, 2)) or [(views[0], views[0])]


def direct_feature_losses(z):
    n = z.shape[1]
    return [
        sum(
            -2 * a[i] @ b[i] + sum((a[i] @ b[j]) ** 2 for j in range(n) if j != i) / (n - 1)
            for a, b in pairs(z)
        )
        for i in range(n)
    ]


def direct_cluster_loss(q):
    def similarity(u, v):
        return math.exp(u @ v / (np.linalg.norm(u) * np.linalg.norm(v)))

    total, k = 0, q.shape[2]
    for a, b in pairs(q):
        for own, other in ((a.T, b.T), (b.T, a.T)):
            for j in range(k):
                positive = similarity(own[j], other[j])
                negatives = sum(similarity(own[j], own[s]) for s in range(k) if s != j)
                total -= math.log(positive / (positive + negatives)) / (2 * k)
    return total


def direct_balance_loss(q):
    return sum(
        math.log(q.shape[2]) + sum(share * math.log(share) for share in view.mean(axis=0))
        for pair in pairs(q)
        for view in pair
    )


@pytest.mark.parametrize("n_views", [1, 2, 3, 5])
def test_losses_equal_direct_sums(n_views):
    rng = np.random.default_rng(n_views)
    z = torch.tensor(rng.normal(size=(n_views, 7, 5)))
    q = torch.tensor(rng.dirichlet(np.ones(4), size=(n_views, 7)))
    features = np.array(direct_feature_losses(z))
    cluster, balance = direct_cluster_loss(q), direct_balance_loss(q)
    np.testing.assert_allclose(feature_losses(z), features, rtol=1e-10)
    np.testing.assert_allclose(cluster_loss(q), cluster, rtol=1e-10)
    np.testing.assert_allclose(balance_loss(q), balance, rtol=1e-10)
    np.testing.assert_allclose(sample_losses(z, q), features + cluster + balance, rtol=1e-10)


def test_an_empty_cluster_and_a_batch_of_one_keep_gradients_finite():
    z = torch.ones(2, 1, 3, requires_grad=True)
    q = torch.tensor([[[1.0, 0.0]], [[1.0, 0.0]]], requires_grad=True)
    sample_losses(z, q).sum().backward()
    assert z.grad.isfinite().all()
    assert q.grad.isfinite().all()


def test_only_features_longer_than_root_three_are_scaled_back():
    learner = Learner([2], [2], 2, 2)
    learner.feature_head = torch.nn.Identity()
    z = learner.features(torch.tensor([[0.3, 0.4], [3.0, 4.0]]))
    np.testing.assert_allclose(z, [[0.3, 0.4], [0.6 * 3**0.5, 0.8 * 3**0.5]], rtol=1e-6)


def test_risk_is_the_mean_loss_of_fixed_batches_per_pair_of_views():
    Xs, _ = blobs(20, dims=(4, 3, 5))
    model = DSIMVC(3, 0, widths=[8], pretrain_steps=2, warmup_steps=2, iterations=2, batch_size=10)
    model.fit(Xs)
    scaled = [torch.tensor((X - X.min(0)) / np.ptp(X, axis=0)) for X in Xs]
    losses = []
    for rows in (slice(10), slice(10, 20)):
        z, q = model.learner_([X[rows] for X in scaled])
        losses += [
            np.mean(direct_feature_losses(z)) + direct_cluster_loss(q) + direct_balance_loss(q)
        ]
    assert model.risk(Xs) == pytest.approx(np.mean(losses) / 3, abs=1e-5)
