import math

import numpy as np
import pytest
import torch
from torch.nn.functional import mse_loss

from mvbench import Unsuitable
from mvbench._toolkit.deep.training import seeded
from mvbench.toolkit import presence
from mvbench_baselines.completer import Completer, Network
from mvbench_baselines.shared.networks import information_loss
from toy_data import blobs

TINY = {"hidden_size": 16, "code_size": 4, "epochs": 3, "warmup_epochs": 1, "device": "cpu"}


def network_and_batch(n_views, core):
    with seeded(0):
        network = Network([5] * n_views, 16, 4, core)
        Xs = [torch.rand(12, 5) for _ in range(n_views)]
    return network, Xs, [encode(X) for encode, X in zip(network.encoders, Xs, strict=True)]


def test_contrastive_loss_is_minus_information_and_entropies():
    A, B = np.random.default_rng(0).dirichlet(np.ones(6), size=(2, 20))
    P = sum(np.outer(a, b) + np.outer(b, a) for a, b in zip(A, B, strict=True)) / 40
    p = P.sum(axis=0)
    information, entropy = (P * np.log(P / np.outer(p, p))).sum(), -(p * np.log(p)).sum()
    for first, second in ((A, B), (B, A)):
        loss = information_loss(torch.tensor(first), torch.tensor(second), 9)
        assert loss.item() == pytest.approx(-(information + 9 * 2 * entropy))


def test_contrastive_loss_at_its_known_points():
    one_hot, uniform = torch.eye(8), torch.full((5, 8), 1 / 8)
    assert information_loss(one_hot, one_hot, 9).item() == pytest.approx(-19 * math.log(8))
    assert information_loss(uniform, uniform, 9).item() == pytest.approx(-18 * math.log(8))


@pytest.mark.parametrize(
    ("n_views", "core", "weights", "divisor", "reconstruction_divisor"),
    [
        (2, True, {(0, 1): 1}, 1, 1),
        (2, False, {(0, 1): 1}, 1, 1),
        (4, True, {(0, 1): 1, (0, 2): 0.1, (0, 3): 0.1}, 3, 2),
        (3, False, {(0, 1): 1, (0, 2): 0.1, (1, 2): 0.1}, 3, 1),
    ],
)
def test_losses_of_each_mode(n_views, core, weights, divisor, reconstruction_divisor):
    network, Xs, Zs = network_and_batch(n_views, core)
    con = sum(c * information_loss(Zs[u], Zs[v], 9) for (u, v), c in weights.items())
    rec = sum(mse_loss(network.decoders[v](Zs[v]), Xs[v]) for v in range(n_views))
    pre = sum(
        mse_loss(network.predict(u, v, Zs[u]), Zs[v])
        for pair in weights
        for u, v in (pair, pair[::-1])
    )
    expected = torch.stack([con / divisor, rec / reconstruction_divisor, pre / divisor])
    torch.testing.assert_close(network.losses(Xs, 9, predicting=True), expected)


@pytest.mark.parametrize("core", [True, False])
def test_absent_codes_are_predicted(core):
    network, Xs, _ = network_and_batch(4, core)
    g = network.eval().predict
    Zs = [encode(X) for encode, X in zip(network.encoders, Xs, strict=True)]
    first = (g(1, 0, Zs[1]) + g(2, 0, Zs[2])) / 2
    last = g(0, 3, first) if core else (g(1, 3, Zs[1]) + g(2, 3, Zs[2])) / 2
    absent = torch.full_like(Xs[0], torch.nan)
    completed = network.completed_codes([absent, Xs[1], Xs[2], absent])
    torch.testing.assert_close(completed, [first, Zs[1], Zs[2], last])


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_codes_are_distributions_and_predict_repeats_the_labels(precision):
    Xs, _ = blobs(40, missing=0.5)
    model = Completer(3, 0, precision=precision, **TINY).fit(Xs)
    codes = model.transform(Xs).reshape(40, 2, 4)
    assert codes.min() >= 0
    np.testing.assert_allclose(codes.sum(axis=2), 1, atol=1e-5)
    np.testing.assert_array_equal(model.predict(Xs), model.labels_)
    assert model.predict([X[:1] for X in Xs]) == model.labels_[0]


def test_incomplete_samples_do_not_train():
    Xs, _ = blobs(40, missing=0.5)
    Xs = [X.clip(-1, 1) for X in Xs]  # they do count towards each view's range
    complete = presence(Xs).all(axis=1)
    model = Completer(3, 0, scaling="none", **TINY)
    on_all = model.fit(Xs).network_
    on_complete = model.fit([X[complete] for X in Xs]).network_
    torch.testing.assert_close(on_all.state_dict(), on_complete.state_dict(), rtol=0, atol=0)


def test_predictors_rest_during_the_warm_up():
    Xs, _ = blobs(20)
    first, warm, trained = (
        Completer(3, 0, **TINY | {"epochs": epochs, "warmup_epochs": 2}).fit(Xs).network_
        for epochs in (1, 2, 3)
    )
    torch.testing.assert_close(first.predictors.state_dict(), warm.predictors.state_dict())
    assert not torch.equal(*(next(net.predictors.parameters()) for net in (warm, trained)))


def test_filling_from_untrained_predictors_warns():
    with pytest.warns(UserWarning, match="untrained predictors"):
        Completer(3, 0, **TINY | {"epochs": 1}).fit(blobs(20, missing=0.5)[0])


def test_a_last_batch_of_one_is_skipped():
    model = Completer(3, 0, batch_size=8, **TINY).fit(blobs(9)[0])
    assert np.isfinite(model.curves_["loss"]).all()


def test_too_many_weights_are_refused():
    with pytest.raises(Unsuitable, match="GB of memory"):
        Completer(2, scaling="minmax").fit([np.ones((4, 50_000))] * 2)
