import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from mvbench import Unsuitable
from mvbench._toolkit.deep.training import seeded
from mvbench.toolkit import presence
from mvbench_baselines import cdimc_net
from mvbench_baselines.cdimc_net import (
    CDIMCNet,
    Network,
    clustering_loss,
    easy_samples,
    graph_loss,
)
from mvbench_baselines.shared.embedding import Samples
from toy_data import blobs

CPU = torch.device("cpu")
SMALL = {"hidden_size": 32, "pretrain_epochs": 30, "rounds": 5, "epochs_per_round": 2}


@pytest.fixture(scope="module")
def fitted():
    Xs, _ = blobs(90, (20, 15), missing=0.4)
    return CDIMCNet(3, 0, device="cpu", batch_size=32, tol=0, **SMALL).fit(Xs), Xs


def dense_graph(X, observed, k):
    distances = cdist(X, X, "cosine")
    distances[:, ~observed] = np.inf
    np.fill_diagonal(distances, np.inf)
    graph = np.zeros_like(distances)
    for i in np.flatnonzero(observed):
        graph[i, np.argsort(distances[i])[:k]] = 1
    return np.maximum(graph, graph.T)


def test_losses_and_gradients_equal_the_masked_dense_formulas():
    Xs, _ = blobs(50, (8, 6, 5), missing=0.6, noise=1)
    mask = presence(Xs)
    batches = CDIMCNet(3, n_neighbours=4, batch_size=16)._batches(Samples.of(Xs, CPU), Xs, 0)
    with seeded(0):
        network = Network([8, 6, 5], 12, 1, 3)
    assert [len(batch.rows) for batch in batches] == [16, 16, 16, 2]
    for batch in batches:
        own, fused = network.encode(batch.samples, batch.Xs)
        terms = network.reconstruction_loss(batch, fused), graph_loss(batch, own)

        b, a = len(batch.rows), torch.tensor(mask[batch.rows], dtype=torch.float32)
        # Whatever stands in an absent row must not matter.
        filled = [torch.tensor(np.nan_to_num(X[batch.rows], nan=7)) for X in Xs]
        codes = [encode(X) for encode, X in zip(network.encoders, filled, strict=True)]
        mean = sum(a[:, [v]] * codes[v] for v in range(3)) / a.sum(1, keepdim=True)
        error = edges = 0
        for v, X in enumerate(filled):
            error += (a[:, [v]] * (X - network.decoders[v](mean)) ** 2).sum() / (b * X.shape[1])
            N = dense_graph(Xs[v], mask[:, v], 4)[np.ix_(batch.rows, batch.rows)]
            gaps = (codes[v][:, None] - codes[v]).square().sum(2)
            edges += (torch.tensor(N, dtype=torch.float32) * gaps).sum() / (2 * 3 * b)

        torch.testing.assert_close(terms, (error, edges))
        torch.testing.assert_close(
            torch.autograd.grad(sum(terms), list(network.parameters())),
            torch.autograd.grad(error + edges, list(network.parameters())),
        )


def test_batches_group_similar_samples_and_forget_the_order_of_the_file():
    Xs, truth = blobs(60)
    order = np.argsort(truth)
    Xs, truth = [X[order] for X in Xs], truth[order]
    batches = CDIMCNet(3, batch_size=20)._batches(Samples.of(Xs, CPU), Xs, 0)
    assert sorted(np.concatenate([batch.rows for batch in batches])) == list(range(60))
    for batch in batches:
        assert len(set(truth[batch.rows])) == 1
        assert (np.diff(batch.rows) < 0).any()


def test_layers_follow_the_paper():
    network = Network([10], 1500, 1, 4)
    assert [layer.out_features for layer in list(network.encoders[0])[::2]] == [8, 8, 1500, 4]
    assert [layer.out_features for layer in list(network.decoders[0])[::2]] == [4, 1500, 8, 8, 10]
    widened = Network([10, 50], 1500, 20, 4).encoders
    assert [encoder[0].out_features for encoder in widened] == [20, 40]


def test_clustering_loss_counts_only_trusted_samples():
    codes, centres = torch.tensor([[1.0, 2], [9, 9], [0, 3]]), torch.zeros(3, 2)
    assert clustering_loss(codes, centres, torch.tensor([True, False, True])) == 14 / (2 * 2)
    assert clustering_loss(codes, centres, torch.zeros(3, dtype=torch.bool)) == 0


def test_the_threshold_rises_from_the_mean_by_one_deviation():
    distances = np.array([0.0, 2, 4])  # mean 2, deviation 2
    assert easy_samples(distances, 0).tolist() == [True, False, False]
    assert easy_samples(distances, 1).tolist() == [True, True, False]
    assert easy_samples(distances, 1.01).all()


def test_a_sample_with_one_view_takes_that_views_code(fitted):
    model, Xs = fitted
    alone = ~presence(Xs)[:, 1]
    own = model.network_.encoders[0](torch.tensor(model.prepare(Xs, reset=False)[0][alone]))
    np.testing.assert_allclose(model.transform(Xs)[alone], own.detach(), atol=1e-5)


def test_labels_are_the_last_rounds_nearest_centres(fitted):
    model, Xs = fitted
    nearest = cdist(model.transform(Xs), model.centres_).argmin(axis=1)
    for labels in (model.predict(Xs), model.alternatives_["round 5"], nearest):
        np.testing.assert_array_equal(labels, model.labels_)
    assert model.predict([X[:1] for X in Xs]) == model.labels_[0]


def test_refinement_moves_only_the_encoders(fitted):
    short, Xs = fitted
    long = CDIMCNet(**short.get_params() | {"rounds": 20, "epochs_per_round": 1}).fit(Xs)
    np.testing.assert_array_equal(long.centres_, short.centres_)
    torch.testing.assert_close(
        long.network_.decoders.state_dict(), short.network_.decoders.state_dict(), rtol=0, atol=0
    )
    assert not np.allclose(long.transform(Xs), short.transform(Xs))
    assert len(long.alternatives_) == 17  # settled labels end it at the first round allowed
    assert len(long.set_params(tol=0.05).fit(Xs).alternatives_) == 2


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="pre-training"):
        CDIMCNet(3, 0, pretrain_rate=1e6, **SMALL).fit(blobs(30)[0])


def test_a_few_outliers_do_not_make_pretraining_diverge():
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(512, 3)) for _ in range(2)]
    for X in Xs:
        X[:2] += 100
    settings = SMALL | {"hidden_size": 64, "min_width": 32, "batch_size": 32, "rounds": 1}
    model = CDIMCNet(3, 0, precision="float32", **settings)
    losses = model.fit(Xs).curves_["pretraining_loss"]
    assert min(losses) < losses[0] / 2
    with pytest.raises(FloatingPointError, match="pre-training"):
        model.set_params(max_grad_norm=None).fit(Xs)


def test_too_many_weights_are_refused_before_any_work(monkeypatch):
    monkeypatch.delattr(cdimc_net, "fit_kmeans")
    with pytest.raises(Unsuitable, match="GB of memory"):
        CDIMCNet(2, scaling="standard").fit([np.ones((4, 6000))] * 3)
